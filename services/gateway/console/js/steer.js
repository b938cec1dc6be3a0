// What a person can do about a task: resolve an unknown write, resume it or cancel it.
import { call, taskPath } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { cost, count } from "./format.js";
import { alarm, button, code, facts, field, muted, textField } from "./parts.js";
import { mayCancel, mayOperate } from "./rights.js";
import { Trajectory } from "./trajectory/fold.js";
import { value } from "./value.js";

/** @import { Caller, Item, Task } from "./types.js" */

/** @param {Task} task @param {Item} item */
function resolve(task, item) {
  const sent = h("div", {}, muted("Loading…"));
  call(taskPath(task, "/events")).then((events) => {
    const trajectory = new Trajectory();
    trajectory.add(events);
    fill(sent, value(trajectory.actions.get(item.action)?.args));
  }, (error) => fill(sent, alarm(error)));
  const choice = (/** @type {string} */ value, /** @type {string} */ label) => h("label.choice", {}, h("input", { type: "radio", name: "happened", value, required: true }), label);
  ask({ title: `Did ${item.tool} take effect?`, verb: "Record" }, [
    facts([["Effect", item.effect && code(item.effect)], ["Arguments", sent], ["What is known", item.reason]]),
    h("p.muted", {}, "Look in the backend first, and make sure that the executor which sent the write is not frozen."),
    choice("yes", "It happened. It will not be sent again."),
    choice("no", "It did not happen. The model may propose it again."),
    textField("Note", "note"),
  ], async ({ happened, note }) => {
    await call(taskPath(task, "/resolve"), { body: { action: item.action, happened: happened === "yes", note } });
    return "Recorded. The task goes on.";
  });
}

/** @param {Task} task */
function resume(task) {
  const { turns = 0, tool_calls = 0, input_tokens, output_tokens, cost_usd } = task.usage;
  const limits = [
    ["max_turns", "Turns", count(turns)], ["max_tool_calls", "Tool calls", count(tool_calls)],
    ["max_task_tokens", "Tokens", count(input_tokens + output_tokens)], ["max_cost_usd", "Cost in USD", cost(cost_usd)], ["max_duration_ms", "Minutes"],
  ].map(([name, label, spent]) =>
    field(label, h("input", { name, type: "number", min: 0, step: name === "max_cost_usd" ? "any" : 1, placeholder: spent && `${spent} used` })));
  ask({ title: "Resume the task", verb: "Resume" }, [
    textField("Note to the model", "note"),
    h("p.muted", {}, "A limit that you give is the task's new total."),
    h("div.pairs", {}, limits),
  ], async ({ note, ...given }) => {
    const raised = Object.entries(given).filter(([, v]) => v).map(([name, v]) => [name, Number(v) * (name === "max_duration_ms" ? 60_000 : 1)]);
    await call(taskPath(task, "/resume"), { body: { note, ...Object.fromEntries(raised) } });
    return "The task is running again.";
  });
}

/** @param {Task} task */
function cancel(task) {
  ask({ title: "Cancel the task?", verb: "Cancel the task", kind: "danger" }, [
    h("p.muted", {}, "Nothing more is sent. What has been done stays done."),
    textField("Reason", "reason"),
  ], async (body) => {
    await call(taskPath(task, "/cancel"), { body });
    return "The task is being cancelled.";
  });
}

/** Returns the buttons that make sense for a task as it stands. @param {Task} task @param {Caller} me */
export function steering(task, me) {
  const operable = task.status === "escalated" && mayOperate(me, task);
  const unknown = task.report?.not_done.filter((item) => item.status === "unknown") ?? [];
  const stuck = task.status === "escalated" && task.report?.stop_reason === "unknown_effect" && unknown.length > 0;
  return [
    ...unknown.map((item) => operable && button(`Resolve ${item.tool}…`, () => resolve(task, item), "primary")),
    operable && !stuck && button("Resume…", () => resume(task), "primary"),
    !stuck && mayCancel(me, task) && button("Cancel task…", () => cancel(task)),
  ];
}
