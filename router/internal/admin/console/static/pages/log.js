// Follows what a node's processes write.
import { messageOf, request, textOf } from "../api.js";
import { h, update } from "../dom.js";
import { maxShown, withoutColours } from "../format.js";
import { repeat } from "../live.js";
import { notice } from "../parts.js";

const restMS = 100;

/** @param {string} id @param {AbortSignal} signal */
export function nodeLog(id, signal) {
  const problem = h("div");
  const output = h("pre", { class: "log", tabindex: 0, "aria-label": "Log", "data-empty": "Nothing so far. Only a node that the gateway runs writes here." });
  repeat(signal, async () => {
    try {
      const response = await request(`api/nodes/${encodeURIComponent(id)}/logs?follow=true`, { signal });
      update(problem);
      let text = "";
      for await (const piece of textOf(response)) {
        const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
        text = (text + piece).slice(-maxShown);
        update(output, withoutColours(text));
        if (atEnd) output.scrollTop = output.scrollHeight;
        // Pieces gather meanwhile, so that a talkative node cannot stall the page.
        await new Promise((resolve) => setTimeout(resolve, restMS));
      }
    } catch (error) {
      update(problem, notice("bad", messageOf(error)));
    }
  });
  return h("div", { class: "stack" }, problem, output);
}
