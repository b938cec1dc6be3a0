// JSON that loses no digits. Node 20 shows a reviver no source text and has no JSON.rawJSON, so such
// numbers pass through JSON.parse and JSON.stringify as strings, under a mark that no text can guess.
import { randomUUID } from "node:crypto";

/** A whole number past 2^53 is a bigint, and a fraction that no number prints as is a Decimal. */
export type Json = null | boolean | number | bigint | Decimal | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A JSON number, digit for digit. Arithmetic on it gives the nearest number. */
export class Decimal {
  constructor(readonly digits: string) {
    if (!NUMBER.test(digits)) throw new TypeError(`${digits} is not a JSON number`);
    Object.freeze(this);
  }
  toString(): string {
    return this.digits;
  }
  valueOf(): number {
    return Number(this.digits);
  }
}

/** Returns a form that is the same for every way to write one magnitude. */
function magnitude(text: string): string {
  const [, whole = "", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return first < 0 ? "0" : `${all.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

function exact(text: string): number | bigint | Decimal {
  const near = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(near) ? near : BigInt(text);
  return Number.isFinite(near) && magnitude(String(near)) === magnitude(text) ? near : new Decimal(text);
}

export function parse(text: string): unknown {
  if (!/[:,[\s]-?(?:[\d.]{16}|[\d.]+[eE])/.test(` ${text}`)) return JSON.parse(text);
  const mark = randomUUID();
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    token.startsWith('"') ? token : `"${mark}${token}"`,
  );
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? exact(value.slice(mark.length)) : value,
  );
}

/** JSON.stringify, which also writes a bigint or a Decimal as a number, and refuses NaN and the infinities. */
export function stringify(value: unknown): string {
  const mark = randomUUID();
  const marked = JSON.stringify(value ?? null, (_, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) throw new TypeError(`JSON has no ${item}`);
    return typeof item === "bigint" || item instanceof Decimal ? mark + item.toString() : item;
  });
  return marked.includes(mark) ? marked.replace(new RegExp(`"${mark}([^"]*)"`, "g"), "$1") : marked;
}
