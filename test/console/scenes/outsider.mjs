import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { followLink, given, scene, shows, visit } from "../browser.mjs";

await scene(async (page) => {
  await followLink(page);
  for (const [path, text] of [
    ["", "No task ran in this time"],
    ["tasks", "No tasks yet"],
    ["approvals", "Nothing is waiting for you"],
    ["escalations", "No task needs a person"],
    ["tripwires", "No wire has tripped"],
    [`tasks/${given.task}?tenant=acme`, "There is no task"],
  ]) {
    await visit(page, path);
    await shows(page, text);
    assert.doesNotMatch(await page.locator("body").innerText(), /customer-1|piano|refund/);
  }

  execFileSync(given.revoke[0], given.revoke.slice(1));
  await shows(page, "Sign in to Rein");
});
