// Signs in, and then hands over to the shell.
import { call, Problem, sessionKey } from "./api.js";
import { fill } from "./dom.js";
import { signInPage } from "./pages/signin.js";
import { shell } from "./shell.js";
import { applyTheme } from "./theme.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let session = new AbortController();

function leave() {
  session.abort();
  session = new AbortController();
  document.querySelector("dialog")?.close();
}

/** @param {import("./types.js").Caller} me */
function enter(me) {
  leave();
  shell(app, me, signOut, session.signal);
}

/** @param {unknown} [why] */
function askToSignIn(why) {
  leave();
  document.title = "Sign in · Rein";
  fill(app, signInPage(signIn, why));
  app.querySelector("input")?.focus();
}

/** @param {{token: string} | {link: string}} body */
async function signIn(body) {
  const { key, caller } = await call("/console/session", { body });
  localStorage.setItem(sessionKey, key);
  enter(caller);
}

/** @param {unknown} error */
const ended = (error) => error instanceof Problem && error.status === 401;

async function signOut() {
  await call("/console/session", { method: "DELETE" }).catch((error) => ended(error) || Promise.reject(error));
  localStorage.removeItem(sessionKey);
  askToSignIn();
}

async function start() {
  const link = location.hash.match(/^#\/link\/(.+)/)?.[1];
  try {
    if (link) {
      history.replaceState(null, "", "#/");
      await signIn({ link });
    } else if (localStorage.getItem(sessionKey)) {
      enter(await call("/console/session"));
    } else {
      askToSignIn();
    }
  } catch (error) {
    // A link that is followed a second time leads to the session that it opened.
    if (link && localStorage.getItem(sessionKey)) return call("/console/session").then(enter, () => askToSignIn(error));
    if (ended(error)) localStorage.removeItem(sessionKey);
    askToSignIn(error);
  }
}

addEventListener("signedout", (event) => {
  localStorage.removeItem(sessionKey);
  askToSignIn(/** @type {CustomEvent} */ (event).detail);
});
addEventListener("storage", (event) => (event.key === sessionKey ? start() : applyTheme()));
addEventListener("hashchange", () => location.hash.startsWith("#/link/") && start());
applyTheme();
void start();
