// Starts the console: signs in where that is needed, and keeps the state fresh.
import { key, messageOf, Refusal } from "./api.js";
import { h, show, update } from "./dom.js";
import { refreshFleet } from "./fleet.js";
import { time } from "./format.js";
import { repeat } from "./live.js";
import { notice } from "./parts.js";
import { shell } from "./shell.js";
import { signInPage } from "./signin.js";
import { applyTheme } from "./theme.js";

function start() {
  const session = new AbortController();
  const outage = h("div", { class: "outage", role: "alert" });
  /** @type {Date | undefined} */
  let lastHeard;

  /** @param {string} why */
  function signOut(why) {
    session.abort();
    key.forget();
    document.title = "Sign in · mcpedge";
    show(document.body, signInPage(why, start));
    document.querySelector("input")?.focus();
  }

  show(document.body, outage);
  repeat(session.signal, async () => {
    try {
      await refreshFleet(session.signal);
      update(outage);
      if (!lastHeard) shell(session.signal, () => signOut(""));
      lastHeard = new Date();
    } catch (error) {
      if (session.signal.aborted) return;
      if (error instanceof Refusal && (error.status === 401 || error.status === 403)) {
        signOut(key.get() || error.status === 403 ? error.message : "");
        return;
      }
      update(outage, notice("bad", h("strong", {}, "The gateway does not answer"), ` (${messageOf(error)}). Trying again.`,
        lastHeard && ` What you see is from ${time(lastHeard)}.`));
    }
  });
}

applyTheme();
start();
