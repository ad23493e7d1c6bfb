// The latest calls.
import { h, update } from "../dom.js";
import { duration, size, time } from "../format.js";
import { live } from "../live.js";
import { badge, empty, heading, nodeLink, table } from "../parts.js";

/** @typedef {{time: string, caller: string, node: string, tool: string, outcome: string, denied?: boolean, duration_ms: number, request_bytes: number, reply_bytes: number}} Call */

/** @param {AbortSignal} signal */
export function callsPage(signal) {
  return [heading("Recent calls", "The latest on this gateway, newest first. Arguments and results are not kept."), callList(signal)];
}

/** @param {AbortSignal} signal @param {string} [id] The one node whose calls to show. */
export function callList(signal, id) {
  /** @type {Call[]} */
  let latest = [];
  const filter = h("input", { type: "search", placeholder: "Filter by caller, node, tool or outcome", "aria-label": "Filter calls" });
  const [onlyFailed, paused] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  function render() {
    const words = filter.value.toLowerCase().split(/\s+/);
    return callTable(latest.filter((call) => {
      const text = `${call.caller} ${call.node} ${call.tool} ${call.outcome}`.toLowerCase();
      return (!id || call.node === id) && !(onlyFailed.checked && call.outcome === "ok") && words.every((word) => text.includes(word));
    }));
  }
  const list = live("api/calls", signal, ({ calls }) => {
    if (!paused.checked) latest = calls;
    return render();
  });
  const toolbar = h("div", { class: "row toolbar", oninput: () => update(list, render()) },
    filter, h("label", { class: "row" }, onlyFailed, "Hide ok"), h("label", { class: "row" }, paused, "Pause"));
  return h("div", { class: "stack" }, toolbar, list);
}

/** @param {Call[]} calls */
function callTable(calls) {
  if (!calls.length) return empty("No such calls lately.");
  return table("Calls", calls, (call) => call.time, {
    Outcome: (call) => badge(call.denied ? "denied" : call.outcome),
    Tool: (call) => h("code", {}, call.tool),
    Node: (call) => (call.outcome === "unknown_node" ? call.node : nodeLink(call.node)),
    Caller: (call) => call.caller,
    Started: (call) => time(call.time),
    Took: (call) => duration(call.duration_ms),
    "Sent / received": (call) => `${size(call.request_bytes)} / ${size(call.reply_bytes)}`,
  });
}
