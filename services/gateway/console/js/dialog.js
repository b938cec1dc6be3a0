// Asks before anything that cannot be taken back.
import { fill, h } from "./dom.js";
import { alarm, button, toast } from "./parts.js";

/** @import { Child } from "./dom.js" */

/** Opens a dialog, which the browser keeps the focus in and closes on Escape. @param {string} title @param {Child[]} children */
export function open(title, ...children) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Opens a form. It stays open, with the reason, if send fails.
 * @param {{title: string, verb: string, kind?: string}} about
 * @param {Child[]} fields
 * @param {(values: Record<string, string>) => Promise<string>} send returns what to tell the person
 */
export function ask({ title, verb, kind = "primary" }, fields, send) {
  const trouble = h("div.trouble");
  const submit = h(`button.${kind}`, {}, verb);
  const form = h("form.stack", {}, ...fields, trouble, h("div.row.end", {}, button("Close", () => dialog.close()), submit));
  const dialog = open(title, form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const said = await send(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))));
      dialog.close();
      toast(said);
    } catch (error) {
      fill(trouble, alarm(error));
      submit.disabled = false;
      submit.focus();
    }
  });
}
