// Times two pages of a running system, from a fresh load of the address until they are painted.
//   CHROMIUM=$(which chromium) node test/console/scenes/timing.mjs '{"link": "…", "task": "…", "hours": 720}'
import { followLink, given, origin, scene } from "../browser.mjs";

await scene(async (page) => {
  await followLink(page);
  const pages = { dashboard: [`?hours=${given.hours ?? 720}`, ".headline"], trajectory: [`tasks/${encodeURIComponent(given.task)}`, ".trajectory[aria-busy=false] summary"] };
  for (const [name, [path, drawn]] of Object.entries(pages)) {
    const times = [];
    for (let i = 0; i < 7; i++) {
      await page.goto("about:blank");
      await page.goto(`${origin}/console/#/${path}`, { waitUntil: "commit" });
      times.push(await page.evaluate(async (drawn) => {
        const frame = () => new Promise(requestAnimationFrame);
        while (!document.querySelector(drawn) && performance.now() < 60_000) await frame();
        await frame();
        return document.querySelector(drawn) ? Math.round(performance.now()) : Promise.reject(new Error(`${drawn} never came`));
      }, drawn));
    }
    console.log(`${name}: first ${times[0]} ms, median ${times.sort((a, b) => a - b)[3]} ms, slowest ${times[6]} ms`);
  }
});
