// Builds and updates elements. A string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * Spells out the characters that do not print or that reorder text, but for
 * white space and the joiners that emoji and some scripts need.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/(?![\t\n\r\u200c]|\u200d)[\p{Cc}\p{Cf}]/gu, (character) => {
    return `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/** @param {Child[]} children @returns {Node[]} */
function nodesOf(children) {
  return children.flat().flatMap((child) => {
    if (child === false || child === null || child === undefined || child === "") return [];
    return child instanceof Node ? child : document.createTextNode(visible(String(child)));
  });
}

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * Makes an HTML element. An attribute such as onclick takes a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces an element's content. @param {Element} parent @param {Child[]} children */
export function show(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

/**
 * Like show, but changes only what differs, so that focus and selection outlast
 * a live update. A kept element keeps its listeners: give it a data-key that
 * covers what they act on.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** @param {Node} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const present = Map.groupBy(parent.childNodes, identity);
  const next = wanted.map((node) => {
    const old = present.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const unused of [...present.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node} old @param {Node} wanted */
function patch(old, wanted) {
  if (old instanceof Element && wanted instanceof Element) {
    for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patchChildren(old, [...wanted.childNodes]);
  } else if (old.nodeValue !== wanted.nodeValue) {
    old.nodeValue = wanted.nodeValue;
  }
  return old;
}
