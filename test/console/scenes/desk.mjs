import { given, press, scene, shows, visit } from "../browser.mjs";

await scene(async (page) => {
  await page.goto(given.url);
  await page.getByLabel("Token").fill("not a token");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "The token is not valid.");
  await page.getByLabel("Token").fill(` ${given.token} `);
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Approvals" }).click();
  const card = (task) => page.getByRole("article").filter({ hasText: task });

  await press(card(given.edit), "Edit arguments");
  const editor = card(given.edit).getByLabel("Arguments to use instead");
  const proposed = await editor.inputValue();
  await editor.fill("{");
  await press(card(given.edit), "Approve");
  await shows(card(given.edit), "The arguments are not JSON.");
  await editor.fill(proposed.replace("7000", "5500.25"));
  await press(card(given.edit), "Approve");
  await shows(card(given.edit), /^approved$/);
  await press(card(given.reject), "Reject");
  await shows(card(given.reject), /^rejected$/);

  await page.keyboard.type("ge");
  const dialog = page.getByRole("dialog");
  await press(card(given.lost), "Resolve submit_refund…");
  await shows(dialog, '"lost-7"');
  await dialog.getByLabel("It happened").check();
  await press(dialog, "Record");
  await card(given.lost).waitFor({ state: "detached" });
  await press(card(given.resume), "Resume…");
  await dialog.getByLabel("Turns").fill("5");
  await press(dialog, "Resume");
  await card(given.resume).waitFor({ state: "detached" });
  await press(card(given.cancel), "Cancel task…");
  await press(dialog, "Cancel the task");
  await shows(page, "No task needs a person");

  for (const [task, status] of Object.entries({ edit: "completed", reject: "incomplete", lost: "completed", resume: "completed", cancel: "cancelled" })) {
    await visit(page, `tasks/${given[task]}`);
    await shows(page.locator(".heading").filter({ hasText: given[task] }), new RegExp(`^${status}$`));
  }
});
