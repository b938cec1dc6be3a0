// Against the vectors that all clients share.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import * as rein from "rein-client";

const vector = (name) => readFileSync(new URL(`../../vectors/${name}`, import.meta.url), "utf8").trim();
const played = (play) => new rein.Client({ url: "http://rein.test", token: "token", retries: 1, fetch: async (_, init) => play(init) });
const args = {
  order_id: 9007199254740993n,
  amount: 19.99,
  rate: new rein.Decimal("0.1234567890123456789012345"),
  memo: 'café \u2028 😀 "12345678901234567890"\ndata: x',
};

test("the events are read from a stream that breaks", async () => {
  const lines = vector("events.jsonl").split("\n");
  const bytes = [...Buffer.from(`:\n\ndata: ${lines[0]}\r\n\r\ndata: ${lines[1]}\n\ndata: ${lines[2].slice(0, 40)}\n`)];
  const broken = new ReadableStream({
    pull: (stream) => (bytes.length > 0 ? stream.enqueue(Uint8Array.of(bytes.shift())) : stream.error(new Error("lost"))),
  });
  const asked = [];
  const client = played(({ headers }) => {
    const first = asked.push(headers.get("Last-Event-ID")) === 1;
    return new Response(first ? broken : lines.slice(2).map((line) => `data: ${line}\n\n`).join(""));
  });
  const events = [];
  for await (const event of client.stream("t/1")) events.push(event);
  assert.deepEqual(asked, ["", "evt_02"]);
  assert.deepEqual(events[1].data.args, args);
  assert.deepEqual(events.map(rein.stringify), lines);
});

test("every field of the task is read", async () => {
  const want = JSON.parse(vector("task.json"));
  want.approvals[0].args = args;
  assert.deepEqual(await played(() => new Response(vector("task.json"))).task("t/1"), want);
});

test("a number is a plain number wherever that loses nothing", async () => {
  const sent = "[1.50,1e21,1E-7,-0.0,9007199254740991,0.30000000000000004,-9007199254740992,1e400,0.30000000000000005]";
  const long = ["1e400", "0.30000000000000005"].map((digits) => new rein.Decimal(digits));
  const want = [1.5, 1e21, 1e-7, -0, 9007199254740991, 0.1 + 0.2, -9007199254740992n, ...long];
  assert.deepEqual(await played(() => new Response(sent)).events("t/1"), want);
});

test("only what may pass, and is safe to repeat, is retried", async () => {
  for (const { error, retried, problem } of vector("problems.jsonl").split("\n").map((line) => JSON.parse(line))) {
    const requests = [];
    const client = played(({ method }) => requests.push(method) && Response.json(problem, { status: problem.status }));
    await assert.rejects(client.feedback("t/1", { rating: 5 }), rein[error]);
    await assert.rejects(client.task("t/1"), { name: error, status: problem.status, code: problem.code, message: problem.detail, field: problem.field });
    assert.deepEqual(requests, retried ? ["POST", "GET", "GET"] : ["POST", "GET"]);
  }
});

test("an answer from something else is an error", async () => {
  for (const [status, name] of [[200, "ReinError"], [307, "ReinError"], [502, "Unreachable"]]) {
    await assert.rejects(played(() => new Response("<html>", { status })).task("t/1"), { name, message: new RegExp(`answered ${status}`) });
  }
});

test("a slow action is followed by its handle", async () => {
  const asked = [];
  const client = played(({ method }) => Response.json({ id: "t.a", status: asked.push(method) < 3 ? "running" : "waiting" }));
  assert.equal((await client.propose({ agent: "desk", tool: "refund" })).status, "waiting");
  assert.deepEqual(asked, ["POST", "GET", "GET"]);
});
