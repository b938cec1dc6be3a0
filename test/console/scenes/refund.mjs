import assert from "node:assert/strict";
import { followLink, given, press, scene, shows } from "../browser.mjs";

await scene(async (page) => {
  await followLink(page);
  assert.doesNotMatch(page.url(), /link/);
  assert.equal(await page.evaluate(() => document.cookie), "");

  await page.keyboard.type("ga");
  const hold = page.getByRole("article");
  await shows(hold, "submit_refund", /^6000\.10$/, "customer-1", "Preview", JSON.stringify(given.markup));
  await hold.getByRole("link", { name: given.task }).click();

  // The page is open before the answer, so all that follows it arrives live.
  const steps = page.getByRole("region", { name: "Trajectory" });
  await shows(steps, "waiting");
  await page.getByLabel("Comment").fill("Photos seen.");
  await press(page, "Approve");
  await shows(page.getByRole("region", { name: "Report" }), "Your refund is on its way", "Not done");
  await shows(steps, "approved by admin (administrator)", "Ended");
  await press(page, "Open all");
  await shows(steps, "refund-within-total", /harness\.yaml:\d+/, "A refund cannot exceed what was paid.", "Photos seen.", "refund:markup", "1 check", /\d+ in, \d+ out · \$0\.00/);
  await shows(steps, /^12345678901234567891$/, /^9000\.00$/, /^6000\.10$/, JSON.stringify(given.markup));
  assert.equal(await page.locator("main img, main b, #injected").count(), 0);

  await page.reload();
  await shows(steps, "Ended");
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  await page.goto(given.link);
  await shows(page.getByRole("alert"), "This link has been used");
});
