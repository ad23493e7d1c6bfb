// The tools in the registry.
import { h } from "../dom.js";
import { clip, time } from "../format.js";
import { live } from "../live.js";
import { empty, heading, nodeAddress, table } from "../parts.js";

/** @typedef {{name: string, description: string, command?: string[], image?: string, url?: string, version: number, registered_by: string, registered_at: string}} Registered */

/** @param {AbortSignal} signal */
export function registeredPage(signal) {
  return [
    heading("Registered tools", "Commands, images and URLs that admins have added as tools."),
    live("api/tools", signal, toolTable, "The registry is off. Turn it on with registry: {enabled: true} in config.yaml."),
  ];
}

/** @param {{tools: Registered[]}} answer */
function toolTable({ tools }) {
  if (!tools.length) return empty("None yet. Add one with ", h("code", {}, "mcpedge registry add FILE"), ".");
  return table("Registered tools", tools, (tool) => tool.name, {
    Version: (tool) => tool.version,
    Tool: ({ name, description }) => [
      h("a", { href: nodeAddress("registry", { tool: name }) }, name),
      h("p", { class: "remark muted" }, clip(description, 400)),
    ],
    Runs: (tool) => h("code", {}, clip(tool.image ?? tool.url ?? tool.command?.join(" ") ?? "", 200)),
    By: (tool) => tool.registered_by,
    Registered: (tool) => time(tool.registered_at),
  });
}
