// Against a real `rein up`, which test/clients starts and names in the environment.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, ConfigError, Conflict, Decimal, Forbidden, NotFound } from "rein-client";

const { env } = process;
const hello = { agent: "greeter", input: "Say hello." };
const refund = { agent: "desk", input: "Refund it." };
const as = (user) => new Client({ token: env.TEST_SERVICE_TOKEN }).forUser(user);

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

test("a task is followed through a hold", async (t) => {
  const me = as(t.name);
  const held = await me.run({ ...refund, id: "a/é ?#%" });
  assert.deepEqual([held.status, held.report, held.approvals[0].args.amount], ["waiting", null, 600]);
  await assert.rejects(me.wait(held.id, { untilEnd: true, signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
  await assert.rejects(all(me.stream(held.id, { signal: AbortSignal.timeout(50) })), { name: "TimeoutError" });

  const live = [];
  for await (const event of me.stream(held.id)) {
    live.push(event);
    if (event.type === "rein.task.waiting.v1") await me.approve(held.approvals[0].id, { comment: "Yes." });
  }
  assert.deepEqual(live, await me.events(held.id));
  assert.deepEqual(await all(me.stream(held.id, { after: live.at(-2).id })), live.slice(-1));
  assert.deepEqual(await all(me.stream(held.id, { after: live.at(-1).id })), []);

  const done = await me.wait("a/é ?#%", { untilEnd: true });
  assert.deepEqual([done.status, done.answer, done.report.done[0].tool], ["completed", "Refunded.", "refund"]);
  assert.equal((await me.feedback(done.id, { rating: 5 })).id, done.id);
  await assert.rejects(me.feedback(done.id, { rating: 9 }), { name: "InvalidRequest", field: "rating" });
  await assert.rejects(me.submit({ ...hello, id: done.id }), Conflict);
});

test("every page is listed, and holds are rejected", async (t) => {
  const me = as(t.name);
  await me.run(hello);
  const made = [];
  while (made.length < 3) made.unshift((await me.run(refund)).id);
  const listed = await all(me.tasks({ status: "waiting", pageSize: 2 }));
  assert.deepEqual(listed.map((task) => task.id), made);
  await me.cancel(made[0], { reason: "No need." });
  assert.equal((await me.wait(made[0], { untilEnd: true })).status, "cancelled");
  for await (const hold of me.approvals({ pageSize: 1 })) await me.reject(hold.id, { comment: "No." });
  for (const id of made.slice(1)) assert.equal((await me.wait(id, { untilEnd: true })).status, "incomplete");
});

test("an action is proposed and collected", async () => {
  const agent = new Client({ token: env.TEST_AGENT_TOKEN });
  const propose = (order_id, amount) => agent.propose({ agent: "desk", tool: "refund", args: { order_id, amount } });
  const amount = new Decimal("19.990000000000000001");
  assert.deepEqual((await propose(9007199254740993n, amount)).result, { order_id: 9007199254740993n, paid: amount, user: "alice" });
  const denied = await propose(1, -1);
  assert.deepEqual([denied.status, denied.rule], ["denied", "nothing-negative"]);
  await assert.rejects(propose(1, NaN), /JSON has no NaN/);

  const held = await propose(1, 6000);
  assert.equal((await propose(1, 6000)).id, held.id);
  assert.notEqual((await agent.propose({ agent: "desk", tool: "refund", args: held.approval.args, again: true })).id, held.id);
  await assert.rejects(agent.approve(held.approval.id), Forbidden);
  await new Client({ token: env.TEST_APPROVER_TOKEN }).approve(held.approval.id, { args: { order_id: 1, amount: 5500 } });
  assert.equal((await agent.collect(held.id)).result.paid, 5500);
});

test("a request whose answer is lost is repeated, and counts once", async () => {
  let posts = 0;
  async function lossy(url, init) {
    const response = await fetch(url, init);
    if (init.method !== "POST" || ++posts % 2 === 0) return response;
    await response.text();
    throw new TypeError("lost");
  }
  const agent = new Client({ token: env.TEST_AGENT_TOKEN, fetch: lossy });
  const before = (await all(agent.tasks())).length;
  assert.equal((await agent.run(hello)).status, "completed");
  assert.equal((await agent.propose({ agent: "desk", tool: "refund", args: { order_id: 2, amount: 5 } })).status, "ok");
  assert.deepEqual([posts, (await all(agent.tasks())).length], [4, before + 2]);
});

test("a service acts for exactly the user named", async () => {
  const task = await as("zoë 山田").run(hello);
  assert.equal(task.user, "zoë 山田");
  await assert.rejects(as("carol").task(task.id), NotFound);
  for (const user of [undefined, "", "zoë 山田 ", "a\nb"]) assert.throws(() => as(user), /cannot name a user/);
  await assert.rejects(as("carol").events("."), /is no id/);
});

test("a folder's token goes only to its server", async () => {
  assert.equal((await new Client().run(hello)).user, "alice");
  delete env.REIN_TOKEN;
  assert.equal((await new Client({ data: env.TEST_DATA }).run(hello)).user, "admin");
  env.REIN_DATA = env.TEST_DATA;
  assert.throws(() => new Client(), /needs a token/);
  assert.throws(() => new Client({ token: "", data: env.TEST_DATA }), ConfigError);
  assert.throws(() => new Client({ data: "nowhere" }), /rein up/);
});
