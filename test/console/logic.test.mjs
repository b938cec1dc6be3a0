import assert from "node:assert/strict";
import { test } from "node:test";
import { share } from "../../services/gateway/console/js/format.js";
import { indented, members, parse, stringify } from "../../services/gateway/console/js/json.js";
import { Trajectory } from "../../services/gateway/console/js/trajectory/fold.js";

const values = [
  "12345678901234567891", "0.10", "-1E+400", "null", '""', "{}", "[]", "[[],{}]", String.raw`"\\"`, String.raw`"}\"args\":{"`,
  String.raw`{"2":1,"1":2.50,"args":{"result":[1,"]"]},"a\"b":"\u003c"}`,
];

test("what a model or a tool sent keeps its spelling", () => {
  for (const raw of values) {
    const text = String.raw`{"say":"\"args\": 1","x\"args":2,"args":${raw},"in":[{"result":${raw}}],"n":3}`;
    assert.deepEqual(parse(text), { say: '"args": 1', 'x"args': 2, args: raw, in: [{ result: raw }], n: 3 });
    assert.deepEqual(members(`{ "2" : ${raw} , "1":${raw}}`), [["2", raw], ["1", raw]]);
    assert.equal(indented(raw).map((token) => token.trim()).join(""), raw);
    assert.equal(stringify({ decision: "approve", args: raw }), `{"decision":"approve","args":${raw}}`);
  }
});

test("edited arguments cannot add to the request around them", () => {
  assert.throws(() => stringify({ decision: "approve", args: '{},"comment":"x"' }), /not JSON/);
});

test("one failure among many keeps a share from 100%", () => {
  assert.deepEqual([share(99_999, 100_000), share(3, 3), share(0, 0)], ["99.9%", "100%", "–"]);
});

test("an event that comes twice counts once, and a day's wait leaves room for the work", () => {
  const events = [
    [0, "task.admitted", {}], [300, "action.proposed", { args: "1" }], [300, "action.decided", { decision: "needs_approval" }], [300, "task.waiting", {}],
    [86_400_300, "approval.given", { args: "2" }], [86_400_400, "action.executed", { status: "ok" }], [86_400_400, "action.verified", { status: "ok", verdict: "fail" }],
  ].map(([ms, kind, data], i) => ({ id: `e${i}`, type: `rein.${kind}.v1`, time: new Date(1e12 + ms).toISOString(), actionid: kind.startsWith("task") ? undefined : "a", data }));
  const trajectory = new Trajectory();
  trajectory.add(events.slice(0, 4));
  assert.equal(trajectory.actions.get("a").status, "waiting");
  const [step] = trajectory.add(events);
  assert.deepEqual([step.status, step.args, step.events.length, trajectory.clock], ["withheld", "2", 5, 500]);
});
