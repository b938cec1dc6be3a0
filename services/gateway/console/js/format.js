// Puts numbers, times and codes into words.

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 6 });
const relative = new Intl.RelativeTimeFormat("en");
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => brief.format(n);

/** @param {number} n @param {string} thing */
export const plural = (n, thing) => `${count(n)} ${thing}${n === 1 ? "" : "s"}`;

/** Formats what models cost. An amount in arguments or a result is never formatted. @param {number} usd */
export const cost = (usd) => (usd < 1 ? cents : dollars).format(usd);

/** Never rounds up to 100%. @param {number} part @param {number} all */
export const share = (part, all) => (all ? `${Math.floor((1000 * part) / all) / 10}%` : "–");

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${ms < 10 ? +ms.toFixed(1) : Math.round(ms)} ms`;
  const s = Math.round(ms / 1000);
  if (s < 60) return `${+(ms / 1000).toFixed(1)} s`;
  return s < 3600 ? `${Math.floor(s / 60)} min ${s % 60} s` : `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
}

/** @param {string | number} time */
export const moment = (time) => calendar.format(new Date(time));

/** @param {string} time */
export function ago(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const far = Math.abs(minutes);
  if (far < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (far < 60) return relative.format(Math.round(minutes), "minute");
  return far < 48 * 60 ? relative.format(Math.round(minutes / 60), "hour") : relative.format(Math.round(minutes / 1440), "day");
}

/** @param {string} code */
export const words = (code) => code.replaceAll("_", " ");

/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text);
