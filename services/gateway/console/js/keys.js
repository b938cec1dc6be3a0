// The keyboard's shortcuts. None of them decides anything.
import { open } from "./dialog.js";
import { h } from "./dom.js";
import { button } from "./parts.js";

/** @typedef {{path: string, title: string, key: string}} Place */

/** @param {Place[]} places */
export function help(places) {
  const rows = [...places.map((p) => [`g ${p.key}`, p.title]), ["/", "Search tasks"], ["j k", "Next or previous item"], ["Enter", "Open the item"], ["?", "This list"]];
  const dialog = open("Keyboard shortcuts",
    h("dl.facts", {}, rows.map(([keys, does]) => [h("dt", {}, keys.split(" ").map((key) => h("kbd", {}, key))), h("dd", {}, does)])),
    h("div.row.end", {}, button("Close", () => dialog.close())));
}

/** @param {number} by */
function move(by) {
  const items = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-item]"))].filter((item) => item.checkVisibility());
  const at = items.findLastIndex((item) => item.contains(document.activeElement));
  items[Math.max(at + by, 0)]?.focus();
}

/** @param {Place[]} places @param {AbortSignal} signal */
export function listen(places, signal) {
  let before = "";
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const place = before === "g" && places.find((p) => p.key === event.key);
    const search = /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"));
    before = event.key;
    if (place) location.hash = `#/${place.path}`;
    else if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
    else if (event.key === "?") help(places);
    else if (event.key === "/" && search) search.focus();
    else if (event.key === "/") location.hash = "#/tasks?q=";
    else return;
    event.preventDefault();
  }, { signal });
}
