import assert from "node:assert/strict";
import { followLink, given, press, scene, shows, visit } from "../browser.mjs";

await scene(async (page) => {
  /** @param {string} name */
  async function inspect(name) {
    const backgrounds = new Set();
    for (const [colorScheme, width] of [["dark", 1280], ["light", 375], ["light", 1280]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 860 });
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than ${width}`);
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (given.pictures) await page.screenshot({ path: `${given.pictures}/${name}-${colorScheme}-${width}.png`, fullPage: true });
    }
    assert.equal(backgrounds.size, 2);
    assert.doesNotMatch(await page.locator("body").ariaSnapshot(), /- (button|link|textbox|searchbox|combobox|spinbutton|radio)(:|$)/m, `a control of ${name} has no name`);
    assert.doesNotMatch(await page.locator("body").innerText(), /undefined|NaN|\[object/);
  }

  await visit(page, "");
  await page.getByLabel("Token").waitFor();
  await inspect("signin");
  await followLink(page);

  await visit(page, "approvals");
  await shows(page, given.refund);
  await inspect("approvals");
  await press(page.getByRole("article").filter({ hasText: given.refund }), "Approve");
  await page.getByRole("link", { name: given.refund }).click();
  await shows(page, "Ended");
  if (given.pictures) await page.locator("#toast p").waitFor({ state: "detached" });
  await inspect("task");
  await page.locator("summary", { hasText: "approved by" }).click();
  await inspect("action");

  await visit(page, `tasks/${given.denied}`);
  await shows(page.getByRole("region", { name: "Report" }), "Your refund is on its way", "A refund cannot exceed what was paid.");
  await inspect("denied");

  await visit(page, `tasks/${given.coding}`);
  await shows(page, "Ended", "grep round price.js");
  await page.locator("summary", { hasText: "write_file" }).click();
  await shows(page.locator("ins"), "+  return Math.round");
  await shows(page.locator("del"), "-  return price + tax;");
  await inspect("coding");

  await visit(page, `tasks/${given.long}`);
  await shows(page, "501 actions");
  assert.ok((await page.locator("summary").count()) < 500, "all steps are drawn at once");
  await page.getByRole("button", { name: "Show all steps" }).dispatchEvent("click");
  await shows(page, "n: 499", "Ended");

  await visit(page, "escalations");
  await shows(page, "unknown effect");
  await inspect("escalations");
  await press(page, "Resolve submit_refund…");
  await shows(page.getByRole("dialog"), '"lost-11"');
  await inspect("resolve");
  await page.keyboard.press("Escape");

  await page.keyboard.type("gw");
  await shows(page.getByRole("article", { name: "tool_breaker" }), "track", "Evidence");
  await press(page, "Freeze…");
  await page.getByLabel("Agent", { exact: true }).fill("coder");
  await page.getByLabel("Reason").fill("It edits too much.");
  await press(page, "Freeze now");
  const frozen = page.getByRole("article", { name: "freeze" });
  await shows(frozen, "active", "It edits too much.", "operator-1");
  await inspect("tripwires");
  await press(frozen, "Reset…");
  await page.getByLabel("Note").fill("The prompt is mended.");
  await press(page, "Reset");
  await shows(frozen, /^reset$/, "The prompt is mended.");

  await visit(page, "?hours=1");
  await shows(page.getByRole("region", { name: "Headline" }), /^[\d.]+%$/);
  await shows(page.getByRole("region", { name: "Denials by rule" }), "refund-within-total");
  await inspect("dashboard");
  await page.getByRole("img", { name: "Tasks over time" }).press("ArrowLeft");
  await shows(page.getByRole("region", { name: "Tasks" }).locator("figcaption"), /\d:\d\d/);
  await page.getByLabel("Agent", { exact: true }).focus();
  await page.getByLabel("Agent", { exact: true }).selectOption("coder");
  await shows(page.getByRole("region", { name: "Headline" }), "100%", "1 of 1 task that ended");

  await visit(page, "tasks");
  await shows(page, given.denied);
  await inspect("tasks");
  await page.keyboard.type("/fraction cent");
  await page.getByText(given.denied).waitFor({ state: "detached" });
  await page.getByRole("heading", { name: "Tasks" }).focus();
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: given.coding }).waitFor();
});
