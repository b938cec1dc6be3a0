// Keeps a page up to date while someone is looking at it.
import { list } from "./api.js";
import { fill, h } from "./dom.js";
import { alarm, button } from "./parts.js";

/** Waits for a time, or until the person changes something or comes back. @param {number} ms @param {AbortSignal} signal */
function pause(ms, signal) {
  const over = new AbortController();
  return new Promise((wake) => {
    if (!document.hidden) setTimeout(wake, ms);
    for (const name of ["changed", "visibilitychange"]) addEventListener(name, wake, { signal: over.signal });
    signal.addEventListener("abort", wake, { signal: over.signal });
  }).finally(() => over.abort());
}

/**
 * Runs load now and again, until signal ends or load returns false. A hidden tab asks for nothing,
 * and gives up its stream: a browser has few connections for all its tabs.
 * @param {number} ms @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<unknown>} load
 * @returns {HTMLElement} the place in which a failure is told
 */
export function live(ms, signal, load) {
  const trouble = h("div.trouble");
  void (async () => {
    while (!signal.aborted) {
      const round = new AbortController();
      const wanted = AbortSignal.any([signal, round.signal]);
      let stale = false;
      addEventListener("changed", () => (stale = true), { signal: wanted });
      addEventListener("visibilitychange", () => document.hidden && round.abort(), { signal: wanted });
      try {
        const again = await load(wanted);
        fill(trouble);
        if (again === false) return round.abort();
      } catch (error) {
        const told = alarm(error);
        if (!wanted.aborted && told.textContent !== trouble.textContent) fill(trouble, told);
      }
      round.abort();
      if (!stale) await pause(ms, signal);
      while (document.hidden && !signal.aborted) await pause(ms, signal);
    }
  })();
  return trouble;
}

/** Returns a function that has work run now, or if it ran lately, once more after a rest. @param {number} ms @param {() => Promise<void>} work */
export function paced(ms, work) {
  let [busy, owed] = [false, false];
  return async () => {
    owed = true;
    if (busy) return;
    for (busy = true; owed; await new Promise((rested) => setTimeout(rested, ms))) {
      owed = false;
      await work();
    }
    busy = false;
  };
}

/** Reads as many pages of a list as the person has asked for with `more`. */
export function pager() {
  let pages = 1;
  const more = button("Show more", () => (pages++, dispatchEvent(new Event("changed"))));
  more.hidden = true;
  /** @param {string} path @param {AbortSignal} signal */
  async function read(path, signal) {
    const page = await list(path, pages, signal);
    more.hidden = !page.more;
    return page.items;
  }
  return { more, read, reset: () => (pages = 1) };
}
