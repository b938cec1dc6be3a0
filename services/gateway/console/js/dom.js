// Builds elements. A string is only ever a text node, so nothing that is shown can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props */

// Characters that show nothing or reorder their neighbours could pass one argument off as another.
// The joiners stay, since scripts and emoji need them.
const unseen = /(?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}]/gu;

/** @param {string} text */
const visible = (text) => text.replace(unseen, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/** @param {Child[]} children */
const nodes = (children) => children.flat(2).flatMap((c) => (c || c === 0 ? [c instanceof Node ? c : visible(String(c))] : []));

/**
 * @template {Element & ElementCSSInlineStyle} E
 * @param {E} element
 * @param {string[]} classes
 * @param {Props} props attributes, `on…` listeners and `--…` custom properties
 * @param {Child[]} children
 */
function build(element, classes, props, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K | `${K}.${string}`} selector a tag, and classes after dots
 * @param {Props} [props]
 * @param {Child[]} children
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(/** @type {K} */ (tag)), classes, props, children);
}

/** @param {string} selector @param {Props} [props] @param {Child[]} children */
export function svg(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, props, children);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/**
 * Returns a function that redraws an element only when its data has changed, and keeps the focus on the same link.
 * @param {Element} element
 * @returns {(data: unknown, draw: () => Child) => void}
 */
export function redraws(element) {
  let drawn = "";
  return (data, draw) => {
    if (drawn === (drawn = JSON.stringify([data]))) return;
    const focused = element.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    fill(element, draw());
    if (focused) [...element.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
  };
}
