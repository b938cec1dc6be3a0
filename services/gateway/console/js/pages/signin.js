import { fill, h } from "../dom.js";
import { alarm, code, field } from "../parts.js";

/** @param {(body: {token: string}) => Promise<void>} signIn @param {unknown} why the last session ended, or a link failed */
export function signInPage(signIn, why) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const trouble = h("div.trouble", {}, !!why && alarm(why));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn({ token: token.value }).catch((error) => fill(trouble, alarm(error)));
  };
  return h("main.door", {},
    h("form.card.stack", { onsubmit },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", {}, "Sign in to Rein"),
      trouble,
      field("Token", token),
      h("button.primary", {}, "Sign in"),
      h("p.muted", {}, "Paste a token from ", code("rein token create"), " or your identity provider. Or run ", code("rein console"), " for a link that signs you in.")));
}
