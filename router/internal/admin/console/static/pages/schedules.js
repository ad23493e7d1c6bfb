// The workshop's schedules and their latest runs.
import { h } from "../dom.js";
import { duration, time } from "../format.js";
import { live } from "../live.js";
import { badge, empty, heading, nodeLink, table } from "../parts.js";

/** @typedef {{caller: string, node_id: string, tool_name: string, schedule_id?: string}} Task */
/** @typedef {Task & {cron: string, time_zone: string, next_at: string}} Schedule */
/** @typedef {Task & {run_id: string, status: string, started_at: string, ended_at?: string, error?: string}} Run */

/** @param {AbortSignal} signal */
export function schedulesPage(signal) {
  return [
    heading("Schedules", "Calls that the workshop makes for its callers, on a timetable or in the background."),
    live("api/schedules", signal, overview, "The workshop is off. Turn it on with workshop: {enabled: true} in config.yaml."),
  ];
}

/** @param {Task} task */
const target = (task) => [nodeLink(task.node_id), ` / ${task.tool_name}`];

/** @param {{schedules: Schedule[], runs: Run[]}} answer */
function overview({ schedules, runs }) {
  return [
    !schedules.length ? empty("No schedules.") : table("Schedules", schedules, (schedule) => schedule.schedule_id ?? "", {
      "Last run": ({ schedule_id }) => {
        const last = runs.find((run) => run.schedule_id === schedule_id);
        return last ? badge(last.status) : "–";
      },
      Tool: target,
      Caller: (schedule) => schedule.caller,
      When: (schedule) => [h("code", {}, schedule.cron), ` ${schedule.time_zone}`],
      Next: (schedule) => time(schedule.next_at),
    }),
    h("h2", {}, "Latest runs"),
    !runs.length ? empty("No runs.") : table("Runs", runs, (run) => run.run_id, {
      Status: (run) => badge(run.status),
      Tool: (run) => [...target(run), run.error && h("p", { class: "remark bad" }, run.error)],
      Caller: (run) => run.caller,
      Started: (run) => time(run.started_at),
      Took: (run) => run.ended_at && duration(Date.parse(run.ended_at) - Date.parse(run.started_at)),
    }),
  ];
}
