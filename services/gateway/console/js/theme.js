// Light or dark: the system's choice, until the person makes their own.
import { select } from "./parts.js";

const stored = "rein.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(stored) ?? "";
}

export function themePicker() {
  const onchange = () => {
    localStorage.setItem(stored, picker.value);
    applyTheme();
  };
  const themes = [["", "System theme"], ["light", "Light"], ["dark", "Dark"]];
  const picker = select({ "aria-label": "Theme", onchange }, themes, localStorage.getItem(stored) ?? "");
  return picker;
}
