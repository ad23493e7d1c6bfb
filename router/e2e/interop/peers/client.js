// Carries out a plan with an official TypeScript client, and prints what it saw as JSON.
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/**
 * @typedef {{name: string, arguments: Record<string, unknown>}} Params
 * @typedef {{params: Params, cancelAtProgress: boolean}} Step
 * @typedef {{url: string, sdk: 1 | 2, revision: string, steps: Step[]}} Plan
 * @typedef {{onprogress: (report: {progress: number}) => void, signal: AbortSignal, timeout: number}} CallOptions
 * @typedef {object} Session
 * @property {string | undefined} revision
 * @property {() => Promise<{tools: {name: string}[]}>} list
 * @property {(params: Params, options: CallOptions) => Promise<unknown>} call
 * @property {() => Promise<void>} close
 */

const info = { name: "interop", version: "1" };
const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
const elicit = () => /** @type {const} */ ({ action: "accept", content: { name: "Elicited name" } });
const sample = () => /** @type {const} */ ({ model: "none", role: "assistant", content: { type: "text", text: "Sampled text" } });
const listRoots = () => ({ roots: [{ uri: "file:///listed-root" }] });

/**
 * @param {Plan} plan
 * @returns {Promise<Session>}
 */
async function connectV1(plan) {
  const client = new Client(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, elicit);
  client.setRequestHandler(CreateMessageRequestSchema, sample);
  client.setRequestHandler(ListRootsRequestSchema, listRoots);
  const transport = new StreamableHTTPClientTransport(new URL(plan.url));
  await client.connect(transport);
  return {
    revision: transport.protocolVersion,
    list: () => client.listTools(),
    call: (params, options) => client.callTool(params, undefined, options),
    close: () => transport.terminateSession().then(() => client.close()),
  };
}

/**
 * @param {Plan} plan
 * @returns {Promise<Session>}
 */
async function connectV2(plan) {
  const mode = plan.revision < "2026-07-28" ? "legacy" : "auto";
  const client = new v2.Client(info, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", elicit);
  client.setRequestHandler("sampling/createMessage", sample);
  client.setRequestHandler("roots/list", listRoots);
  const transport = new v2.StreamableHTTPClientTransport(new URL(plan.url));
  await client.connect(transport);
  return {
    revision: client.getNegotiatedProtocolVersion(),
    list: () => client.listTools(),
    call: (params, options) => client.callTool(params, options),
    close: () => transport.terminateSession().then(() => client.close()),
  };
}

/**
 * Returns the progress that came before the call's end, and its result unless it was cancelled.
 * @param {Session} session
 * @param {Step} step
 */
async function take(session, step) {
  const cancellation = new AbortController();
  /** @type {number[]} */
  const progress = [];
  /** @type {CallOptions["onprogress"]} */
  const onprogress = (report) => {
    // The SDK makes up reports, which have no total, for the rounds of a call.
    if (!("total" in report)) return;
    progress.push(report.progress);
    if (step.cancelAtProgress) cancellation.abort();
  };
  try {
    const result = await session.call(step.params, { onprogress, signal: cancellation.signal, timeout: 120_000 });
    return { progress: [...progress], result };
  } catch (error) {
    if (!cancellation.signal.aborted) throw error;
    return { progress };
  }
}

/** @type {Plan} */
const plan = JSON.parse(process.argv[2] ?? "");
const session = await (plan.sdk === 1 ? connectV1(plan) : connectV2(plan));
const { tools } = await session.list();
const outcomes = [];
for (const step of plan.steps) {
  outcomes.push(await take(session, step));
}
await session.close();
console.log(JSON.stringify({ revision: session.revision, tools: tools.map((tool) => tool.name), outcomes }));
