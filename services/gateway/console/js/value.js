// Shows arguments, results, diffs and gates.
import { fill, h } from "./dom.js";
import { clip, count, duration } from "./format.js";
import { indented, members } from "./json.js";
import { badge, button, code, muted } from "./parts.js";

/** @import { Change, Gate, Raw } from "./types.js" */

/** Longer text than this is not coloured, which takes an element for each token. */
const colouredChars = 20_000;

/** Spells a string with the fewest escapes. Any other token stays as it is. @param {string} token */
const spelled = (token) => (token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token);

/** @param {Raw} raw */
function scalarOrTree(raw) {
  if (raw.startsWith('"') && JSON.parse(raw).includes("\n")) return h("pre.lines", {}, JSON.parse(raw));
  const tokens = indented(raw).map(spelled);
  if (raw.length > colouredChars) return h("pre", {}, tokens.join(""));
  return h("pre", {}, tokens.map((t, i) => {
    if (t.startsWith('"')) return h(tokens[i + 1] === ": " ? "span.key" : "span.string", {}, t);
    return /^[-\w]/.test(t) ? h("span.literal", {}, t) : t;
  }));
}

/** Shows all of a value, with each number as it was written. @param {Raw | undefined} raw */
export function value(raw) {
  if (raw === undefined) return undefined;
  const all = members(raw);
  if (!all.length || all.length > 200) return h("div.value", {}, scalarOrTree(raw));
  return h("dl.value", {}, all.map(([name, v]) => [h("dt", {}, name), h("dd", {}, scalarOrTree(v))]));
}

/** Puts a value on one line. @param {Raw} [raw] */
export const gist = (raw = "") =>
  clip(members(raw).slice(0, 8).map(([name, v]) => `${name}: ${clip(v.length < 2000 ? spelled(v) : v, 60)}`).join(", "), 160);

/** @param {Change} change */
export function diff({ path, kind, diff = "" }) {
  const shownLines = 400;
  const lines = diff.replace(/\n$/, "").split("\n");
  const line = (/** @type {string} */ text) => h(text[0] === "+" ? "ins" : text[0] === "-" ? "del" : text[0] === "@" ? "span.hunk" : "span", {}, text || " ");
  const body = h("pre", {}, lines.slice(0, shownLines).map(line));
  if (lines.length > shownLines) body.append(button(`Show all ${count(lines.length)} lines`, () => fill(body, lines.map(line))));
  return h("figure.diff", {}, h("figcaption", {}, code(path), badge(kind)), diff && body);
}

/** @param {Gate} g */
export const gate = (g) =>
  h("div.stack", {},
    h("p", {}, badge(g.passed ? "passed" : "failed"), " ", code(g.command), " ", muted([g.reason, g.duration_ms && duration(g.duration_ms)].filter(Boolean).join(", "))),
    g.output && h("div.value", {}, h("pre.lines", {}, g.output)));
