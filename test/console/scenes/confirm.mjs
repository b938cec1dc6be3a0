import assert from "node:assert/strict";
import { followLink, given, press, scene, shows, visit } from "../browser.mjs";

await scene(async (page) => {
  await followLink(page);
  await visit(page, "approvals");
  const [own, other] = [given.own, given.other].map((task) => page.getByRole("article").filter({ hasText: task }));
  await shows(other, "Only customer-1 may confirm this.", String.raw`"a\u{202e}txt.pdf"`);
  assert.equal(await other.getByRole("button").count(), 0);
  await press(own, "Confirm");
  await shows(own, /^approved$/);
  await own.getByRole("link").click();
  await shows(page, "approved by local", "completed");
});
