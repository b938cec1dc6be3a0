import { followLink, given, press, scene, shows } from "../browser.mjs";

await scene(async (page) => {
  await followLink(page);
  await shows(page, "The figures cannot be read just now", "ClickHouse");
  await page.keyboard.type("gt");
  await shows(page, "The audit trail is away");
  await page.getByRole("link", { name: given.task }).click();
  await press(page, "Confirm");
  await shows(page.getByRole("region", { name: "Report" }), "Your refund is on its way");
});
