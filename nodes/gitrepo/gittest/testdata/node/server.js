// A server that counts its calls. The build copies it to dist/.
const readline = require("node:readline");

let calls = 0;

/** @type {Record<string, () => object>} */
const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "node", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [{ name: "greet", inputSchema: { type: "object" } }] }),
  "tools/call": () => ({ content: [{ type: "text", text: `${require("greeting")} ${++calls}` }] }),
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (id === undefined) return;
  console.error("serving", method);
  const answer = methods[method] ? { result: methods[method]() } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
