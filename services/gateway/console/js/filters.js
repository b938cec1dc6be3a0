// A form of filters that lives in the address, so that a view can be bookmarked and gone back to.
import { withQuery } from "./api.js";
import { h } from "./dom.js";

/** @typedef {Record<string, string>} Values */

export const ranges = [["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"], ["720", "Last 30 days"], ["8760", "Last year"]];

/** Returns the start of a range of hours that ends now. @param {string | undefined} hours */
export const since = (hours) => (ranges.some(([value]) => value === hours) ? new Date(Date.now() - Number(hours) * 3_600_000).toISOString() : "");

/**
 * Calls show with the form's values, now and whenever they change. Its signal ends with the next change.
 * @param {AbortSignal} signal @param {import("./dom.js").Child[]} controls @param {(values: Values, signal: AbortSignal) => void} show
 */
export function filters(signal, controls, show) {
  const form = h("form.row.filters", { role: "search" }, ...controls);
  let current = new AbortController();
  let typing = 0;
  function apply() {
    const values = /** @type {Values} */ (Object.fromEntries([...new FormData(form)].map(([name, v]) => [name, String(v).trim()])));
    clearTimeout(typing);
    if (signal.aborted) return;
    current.abort();
    current = new AbortController();
    history.replaceState(null, "", withQuery(location.hash.split("?")[0] || "#/", values));
    show(values, AbortSignal.any([signal, current.signal]));
  }
  form.addEventListener("input", (event) => {
    clearTimeout(typing);
    typing = setTimeout(apply, event.target instanceof HTMLSelectElement ? 0 : 250);
  });
  form.addEventListener("submit", (event) => (event.preventDefault(), apply()));
  apply();
  return form;
}

/** @param {string} name @param {string} label @param {Values} query */
export const textFilter = (name, label, query) =>
  h("input", { name, type: name === "q" ? "search" : "text", "aria-label": label, placeholder: label, value: query[name], autocomplete: "off" });
