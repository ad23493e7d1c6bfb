// New and changed tools of pinned nodes, which wait for an admin.
import { messageOf, requestJSON } from "../api.js";
import { h, show, update } from "../dom.js";
import { fleet, refreshFleet, watchFleet } from "../fleet.js";
import { count, time } from "../format.js";
import { badge, empty, heading, nodeLink, notice } from "../parts.js";

/** @typedef {import("../fleet.js").Change} Change */

const maxListed = 50;

/** @param {AbortSignal} signal */
export function approvalsPage(signal) {
  const [list, outcome] = [h("div", { class: "stack" }), h("div", { role: "status", tabindex: -1 })];

  /** It names the digest, so a definition that has changed again is not approved unseen. @param {Change} change */
  async function approve({ node_id, tool, digest }) {
    try {
      await requestJSON("api/pins/approve", signal, { node_id, digests: [digest] });
      show(outcome, notice("good", `Approved ${tool} on ${node_id}.`));
    } catch (error) {
      show(outcome, notice("bad", messageOf(error)));
    }
    outcome.focus();
    await refreshFleet(signal).catch(() => {}); // the next regular refresh reports an outage
  }

  watchFleet(signal, () => {
    const { pending, problems } = fleet;
    if (problems.pins) update(list, notice("bad", problems.pins));
    else if (!pending) update(list, empty("No node is pinned. Set ", h("code", {}, "pin: true"), " on one to review changes to its tools here."));
    else if (!pending.length) update(list, empty("No tool waits for approval."));
    else {
      update(list, pending.slice(0, maxListed).map((change) => changeView(change, approve)),
        pending.length > maxListed && empty(`${count(pending.length - maxListed, "more change")} will follow these.`));
    }
  });
  return [heading("Approvals", "Clients cannot see or call a pinned node's new or changed tool until you approve it."), outcome, list];
}

/** @param {Change} change @param {(change: Change) => void} approve */
function changeView(change, approve) {
  // The second click of a pair would land on the next change, which has moved up.
  const onclick = (/** @type {Event} */ event) => event instanceof MouseEvent && event.detail <= 1 && approve(change);
  return h("section", { class: "card stack", "data-key": `${change.node_id} ${change.digest}` },
    h("div", { class: "row" }, badge(change.kind), h("h2", {}, nodeLink(change.node_id), " / ", change.tool), h("span", { class: "muted" }, `seen ${time(change.seen_at)}`)),
    h("pre", { class: "diff" }, change.diff.trimEnd().split("\n").map(diffLine)),
    h("div", { class: "row" }, h("button", { class: "primary", onclick }, "Approve")));
}

/** @param {string} line */
function diffLine(line) {
  if (/^(@@|\+\+\+ |--- )/.test(line)) return h("span", { class: "muted" }, line);
  return h(line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span", {}, line);
}
