// Small charts of a node's last five minutes.
import { h, svg } from "./dom.js";
import { sum } from "./fleet.js";
import { count, duration, number } from "./format.js";

/** @typedef {import("./fleet.js").FleetNode} FleetNode */

const height = 24;
const stepWidth = 4;

/** @param {string} label @param {number} steps @param {Record<string, string>} paths By class. */
function chart(label, steps, paths) {
  return svg("svg", { viewBox: `0 0 ${steps * stepWidth} ${height}`, preserveAspectRatio: "none", role: "img" },
    svg("title", {}, label),
    Object.entries(paths).map(([name, d]) => svg("path", { class: name, d })));
}

/** @param {number[]} figures @param {number} top */
function bars(figures, top) {
  return figures.map((figure, i) => (figure ? `M${i * stepWidth} ${height}v-${Math.max(1.5, (figure / top) * height).toFixed(1)}h${stepWidth - 1}V${height}z` : "")).join("");
}

/** Leaves a gap where there were no calls, and a dot for a step alone. @param {(number | null)[]} figures @param {number} top */
function line(figures, top) {
  return figures.map((figure, i) => {
    if (figure === null) return "";
    const y = (height - 2 - (figure / (top || 1)) * (height - 4)).toFixed(1);
    return `${typeof figures[i - 1] === "number" ? "L" : "M"}${(i + 0.5) * stepWidth} ${y}h0`;
  }).join("");
}

const none = () => h("span", { class: "muted" }, "–");

/** @param {FleetNode} node */
export function rateChart({ traffic, calls }) {
  if (!traffic) return none();
  const top = Math.max(...traffic.calls);
  const label = `${count(sum(traffic.calls), "call")} in five minutes, ${number(sum(traffic.failures))} failed`;
  return h("span", { class: "chart" },
    chart(label, traffic.calls.length, { calls: bars(traffic.calls, top), failures: bars(traffic.failures, top) }),
    h("span", {}, number(calls)));
}

/** @param {FleetNode} node */
export function latencyChart({ traffic, calls, latency }) {
  if (!traffic) return none();
  const means = traffic.calls.map((n, i) => (n ? traffic.duration_ms[i] / n : null));
  const top = Math.max(...means.map(Number));
  return h("span", { class: "chart" },
    chart(`Mean latency in five minutes, at most ${duration(top)}`, means.length, { latency: line(means, top) }),
    h("span", {}, calls ? duration(latency) : "–"));
}
