// Light or dark: as the system says, until the operator chooses.
import { h } from "./dom.js";

const item = "mcpedge theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(item) ?? "";
}

export function themePicker() {
  const picker = h("select", { "aria-label": "Theme" },
    h("option", { value: "" }, "Auto theme"), h("option", { value: "light" }, "Light"), h("option", { value: "dark" }, "Dark"));
  picker.value = localStorage.getItem(item) ?? "";
  picker.addEventListener("change", () => {
    localStorage.setItem(item, picker.value);
    applyTheme();
  });
  return picker;
}
