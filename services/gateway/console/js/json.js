// Reads JSON without rounding a number: what models and tools sent stays the text that it was.

/** @typedef {string} Raw JSON text, as it was sent. */

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const foreign = /"(?:args|result|preview|evidence)":/g;

/** Returns where the value that starts at an offset ends. @param {string} text @param {number} start */
function endOf(text, start) {
  token.lastIndex = start;
  for (let depth = 0, match; (match = token.exec(text)); ) {
    if (match[0] === "{" || match[0] === "[") depth++;
    else if (match[0] === "}" || match[0] === "]") depth--;
    if (depth <= 0) return token.lastIndex;
  }
  return text.length;
}

/** Parses an answer of the gateway's, with each `args`, `result`, `preview` and `evidence` left Raw. @param {string} text */
export function parse(text) {
  let quoted = "";
  let done = 0;
  foreign.lastIndex = 0;
  for (let match; (match = foreign.exec(text)); ) {
    if (text[match.index - 1] === "\\") continue; // the end of a longer name
    const start = foreign.lastIndex;
    const end = (foreign.lastIndex = endOf(text, start));
    quoted += text.slice(done, start) + JSON.stringify(text.slice(start, end));
    done = end;
  }
  return JSON.parse(quoted + text.slice(done));
}

/** Returns an object's members in their order, and none for any other value. @param {Raw} raw */
export function members(raw) {
  /** @type {[string, Raw][]} */
  const found = [];
  if (!/^\s*\{\s*"/.test(raw)) return found;
  for (let at = raw.indexOf('"'); at >= 0; ) {
    const named = endOf(raw, at);
    const start = raw.indexOf(":", named) + 1;
    const end = endOf(raw, start);
    found.push([JSON.parse(raw.slice(at, named)), raw.slice(start, end).trim()]);
    at = raw.indexOf('"', end);
  }
  return found;
}

/** Returns a value's tokens, with line breaks and indents between them. @param {Raw} raw */
export function indented(raw) {
  const tokens = raw.match(token) ?? [];
  let depth = 0;
  const line = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 32));
  return tokens.flatMap((t, i) => {
    if (t === "{" || t === "[") return "}]".includes(tokens[i + 1]) ? [t] : (depth++, [t, line()]);
    if (t === "}" || t === "]") return "{[".includes(tokens[i - 1]) ? [t] : (depth--, [line(), t]);
    return t === "," ? [t, line()] : [t === ":" ? ": " : t];
  });
}

/** Encodes a request, with `args` as typed. @param {Record<string, unknown>} body */
export function stringify({ args, ...rest }) {
  const text = JSON.stringify(rest);
  if (typeof args !== "string") return text;
  try {
    JSON.parse(args);
  } catch (cause) {
    throw new Error(`The arguments are not JSON. ${/** @type {Error} */ (cause).message}`, { cause });
  }
  return `${text.slice(0, -1)},"args":${args}}`;
}
