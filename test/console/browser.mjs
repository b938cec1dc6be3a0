// Runs a scene in Chromium. Any scene fails on a script error, on a breach of the page's policy,
// or on a request that leaves the gateway's origin.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export const given = JSON.parse(process.argv[2]);
export const { origin } = new URL(given.link ?? given.url);

/** @param {(page: import("playwright-core").Page) => Promise<void>} play */
export async function scene(play) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, locale: "en-US", timezoneId: "UTC" });
  const faults = [];
  page.setDefaultTimeout(40_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(`a request for ${request.url()}`));
  try {
    await play(page);
  } catch (error) {
    console.error(faults, (await page.locator("body").innerText()).slice(0, 2500));
    throw error;
  } finally {
    await browser.close();
  }
  assert.deepEqual(faults, []);
}

/** Waits until each text shows within a place. @param {import("playwright-core").Locator} place @param {(string | RegExp)[]} texts */
export async function shows(place, ...texts) {
  for (const text of texts) await place.getByText(text).filter({ visible: true }).first().waitFor();
}

/** @param {import("playwright-core").Page | import("playwright-core").Locator} place @param {string} name */
export const press = (place, name) => place.getByRole("button", { name, exact: true }).click();

/** @param {import("playwright-core").Page} page @param {string} path */
export const visit = (page, path) => page.goto(`${origin}/console/#/${path}`);

/** @param {import("playwright-core").Page} page */
export async function followLink(page) {
  await page.goto(given.link);
  await page.getByRole("heading", { name: "Dashboard" }).waitFor();
}
