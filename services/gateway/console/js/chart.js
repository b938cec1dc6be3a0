// Stacked bars over time. Only the bars are SVG, so that they stretch while the labels keep their size.
import { fill, h, svg } from "./dom.js";

/** @typedef {{name: string, tone: string, of: (point: any) => number}} Layer */

const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const both = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** Returns a round number at or above n, whose half is round too. @param {number} n */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= n) ?? 10);
}

/**
 * The legend gives the totals, or the bar that the pointer or the arrow keys are on.
 * @param {string} title @param {{time: string}[]} points @param {Layer[]} layers from the bottom up @param {(n: number) => string} say
 */
export function bars(title, points, layers, say) {
  const top = ceiling(Math.max(...points.map((p) => layers.reduce((sum, layer) => sum + layer.of(p), 0))) || 1);
  const times = points.map((p) => Date.parse(p.time));
  const rects = points.flatMap((point, x) => {
    let y = 1;
    return layers.filter((layer) => layer.of(point) > 0).map((layer) => {
      const height = layer.of(point) / top;
      return svg(`rect.${layer.tone}`, { x: x + 0.12, y: (y -= height), width: 0.76, height });
    });
  });
  const cursor = svg("rect.cursor", { y: 0, height: 1 });
  const legend = h("figcaption.legend", { "aria-live": "polite" });

  let at = -1;
  /** @param {number} index or -1 for all */
  function point(index) {
    const chosen = (at = Math.min(index, points.length - 1)) < 0 ? points : [points[at]];
    cursor.setAttribute("x", String(at));
    cursor.setAttribute("width", at < 0 ? "0" : "1");
    fill(legend,
      layers.map((layer) => h("span", {}, h(`i.${layer.tone}`), layer.name, h("strong", {}, say(chosen.reduce((sum, p) => sum + layer.of(p), 0))))),
      at >= 0 && h("span.last", {}, both.format(times[at])));
  }
  point(-1);

  const plot = svg("svg.plot", {
    viewBox: `0 0 ${points.length} 1`, preserveAspectRatio: "none", tabindex: 0, role: "img",
    "aria-label": `${title} over time. The left and right arrow keys read each bar.`,
    onpointermove: (event) => {
      const box = plot.getBoundingClientRect();
      point(Math.floor(((event.clientX - box.left) / box.width) * points.length));
    },
    onkeydown: (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[/** @type {string} */ (event.key)];
      if (by) point(at < 0 ? points.length - 1 : Math.max(at + by, 0));
    },
    onpointerleave: () => point(-1),
    onblur: () => point(-1),
  }, cursor, rects);

  const calendar = times[times.length - 1] - times[0] > 2 * 86_400_000 ? day : hour;
  return h("figure.chart", {},
    h("div.y", { "aria-hidden": "true" }, [top, top / 2, 0].map((n) => h("span", {}, say(n)))), plot,
    h("div.x", { "aria-hidden": "true" }, [0, 1, 2, 3].map((i) => h("span", {}, calendar.format(times[Math.round((i * (times.length - 1)) / 3)])))),
    legend);
}
