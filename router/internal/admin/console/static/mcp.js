// Calls the three tools at /mcp, as a model's client does.
import { request, textOf } from "./api.js";

const revision = "2026-07-28";

/** @typedef {{method: string, params: Record<string, any>}} Message */
/** @typedef {{type: string, text?: string, data?: string, mimeType?: string, resource?: {text?: string}}} Block */
/** @typedef {{content?: Block[], structuredContent?: unknown, isError?: boolean, resultType?: string, inputRequests?: Record<string, Message>, requestState?: string}} Result */
/** @typedef {{name: string, description?: string, summary?: string, inputSchema?: unknown, annotations?: {readOnlyHint?: boolean, destructiveHint?: boolean}}} Tool */
/** @typedef {{signal: AbortSignal, notified?: (message: Message) => void, ask?: (question: Message) => Promise<object>}} Client */

/**
 * Returns a tool's result, and the response as it came.
 * @param {string} name
 * @param {string} args JSON, as text so that long numbers keep their digits.
 * @param {Client} client
 */
export async function callTool(name, args, client) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientCapabilities": client.ask ? { elicitation: { form: {} } } : {},
    ...(client.notified && { progressToken: 1, "io.modelcontextprotocol/logLevel": "debug" }),
  };
  for (let round = {}; ; ) {
    const params = `{"arguments":${args},${JSON.stringify({ name, _meta, ...round }).slice(1)}`;
    const response = await request("mcp", {
      signal: client.signal,
      headers: { Accept: "application/json, text/event-stream", "MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": name },
      body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`,
    });
    const reply = await replyOf(response, client);
    if (reply.result.resultType !== "input_required" || !client.ask) return reply;
    const answers = [];
    for (const [id, question] of Object.entries(reply.result.inputRequests ?? {})) answers.push([id, await client.ask(question)]);
    round = { inputResponses: Object.fromEntries(answers), requestState: reply.result.requestState };
  }
}

/** @param {Response} response @param {Client} client @returns {Promise<{result: Result, raw: string}>} */
async function replyOf(response, client) {
  const streamed = response.headers.get("Content-Type")?.startsWith("text/event-stream");
  for await (const raw of streamed ? eventsOf(response) : [await response.text()]) {
    const message = JSON.parse(raw);
    if (message.error) throw new Error(`${message.error.message} (JSON-RPC error ${message.error.code})`);
    if (message.result) return { result: message.result, raw };
    client.notified?.(message);
  }
  throw new Error("The connection ended before the result. The call may have run.");
}

/** Yields the data of each server-sent event. @param {Response} response */
async function* eventsOf(response) {
  let unfinished = "";
  /** @type {string[]} */
  let data = [];
  for await (const piece of textOf(response)) {
    const lines = piece.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) {
        data.push(line.slice("data:".length));
      } else if (line === "" && data.length > 0) {
        yield data.join("\n");
        data = [];
      }
    }
  }
}

/**
 * Returns the text that a model reads.
 * @param {"list_nodes" | "list_node_tools"} name @param {object} args @param {AbortSignal} signal
 */
export async function listing(name, args, signal) {
  const { result } = await callTool(name, JSON.stringify(args), { signal });
  const text = result.content?.[0]?.text ?? "";
  if (result.isError) throw new Error(text);
  return text;
}
