// Turns a JSON Schema into inputs, and those into JSON. Values travel as text,
// so that a long number keeps its digits.
import { h } from "./dom.js";
import { clip, indent } from "./format.js";

/** Past this many properties, only the JSON editor is offered. */
const maxFields = 100;

/** A schema is a node's work, so any part of it may have any shape. @param {unknown} value @returns {Record<string, unknown>} */
const asObject = (value) => (value && typeof value === "object" && !Array.isArray(value) ? { ...value } : {});

/** @param {unknown} value @returns {unknown[]} */
const asArray = (value) => (Array.isArray(value) ? value : []);

/** Looks through a union with null, which is how many servers write an optional value. @param {unknown} written @returns {Record<string, unknown>} */
function plainSchema(written) {
  const schema = asObject(written);
  const choices = asArray(schema.anyOf).map(asObject).filter((choice) => choice.type !== "null");
  const types = asArray(schema.type).filter((type) => type !== "null");
  return { ...(choices.length === 1 && choices[0]), ...schema, ...(types.length === 1 && { type: types[0] }) };
}

/** @param {string} text @param {string} what */
function parsed(text, what) {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${what} must be JSON. ${cause}`, { cause });
  }
}

/** @param {string} name @param {Record<string, unknown>} schema @param {boolean} required */
function field(name, schema, required) {
  const type = typeof schema.type === "string" ? schema.type : "JSON";
  const choices = type === "boolean" ? [true, false] : asArray(schema.enum);
  const placeholder = schema.default === undefined ? undefined : JSON.stringify(schema.default);
  /** @type {HTMLSelectElement | HTMLInputElement | HTMLTextAreaElement} */
  let input = h("textarea", { required, placeholder: placeholder ?? { array: "[ ]", object: "{ }" }[type], rows: 1, spellcheck: "false" });
  if (choices.length) {
    input = h("select", { required }, h("option", { value: "" }),
      choices.map((choice) => h("option", { value: JSON.stringify(choice) }, typeof choice === "string" ? choice : JSON.stringify(choice))));
  } else if (type === "number" || type === "integer") {
    input = h("input", { required, placeholder, spellcheck: "false" });
  }
  const element = h("label", { class: "field" },
    h("span", {}, h("code", {}, name), h("span", { class: "muted" }, ` ${type}${required ? ", required" : ""}`)),
    input,
    typeof schema.description === "string" && h("small", { class: "muted" }, clip(schema.description, 1000)));

  /** Returns the object's member, or none if the input is empty. @param {boolean} checked */
  function member(checked) {
    const isText = type === "string" && !choices.length;
    const text = isText ? input.value : input.value.trim();
    if (text === "") return [];
    if (checked && !isText) parsed(text, name);
    return [`${JSON.stringify(name)}:${isText ? JSON.stringify(text) : text}`];
  }
  return { element, member };
}

/** Returns the inputs for an object's schema, and a function that reads them or throws. @param {unknown} schema */
export function schemaForm(schema) {
  const { properties, required } = asObject(schema);
  const listed = Object.entries(asObject(properties));
  const fields = listed.length > maxFields ? [] : listed.map(([name, property]) => field(name, plainSchema(property), asArray(required).includes(name)));
  const fromFields = (/** @type {boolean} */ checked) => `{${fields.flatMap(({ member }) => member(checked)).join(",")}}`;

  const inputs = h("fieldset", {}, fields.map(({ element }) => element));
  const editor = h("textarea", { class: "json", "aria-label": "Arguments as JSON", spellcheck: "false" });
  const asJSON = h("input", { type: "checkbox", checked: listed.length > maxFields });
  let copied = "";
  function switchEditor() {
    inputs.hidden = inputs.disabled = asJSON.checked;
    editor.hidden = !asJSON.checked;
    // What was typed into the editor stays, unless the fields have changed since.
    if (asJSON.checked && copied !== fromFields(false)) {
      copied = fromFields(false);
      editor.value = indent(copied);
    }
  }
  asJSON.addEventListener("change", switchEditor);
  switchEditor();

  function read() {
    if (!asJSON.checked) return fromFields(true);
    parsed(editor.value, "The arguments");
    return editor.value;
  }
  return { elements: [inputs, editor], toggle: h("label", { class: "row muted" }, asJSON, "Edit as JSON"), read };
}
