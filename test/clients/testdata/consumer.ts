// A user's program, which must pass tsc against the installed package, and then run.
import { Client, NotFound, type Call, type Task, type Tool } from "rein-client";

export const refund: Tool = ({ amount }: { amount: number }, call: Call) => ({ amount, user: call.principal.user });

const rein = new Client();
const task: Task = await rein.run({ agent: "greeter", input: "Say hello." });
for await (const event of rein.stream(task.id)) {
  if (event.type === "rein.task.finished.v1") console.log(event.data.status, event.data.answer);
}
// @ts-expect-error -- a submission has an input
void (() => rein.submit({ agent: "greeter" }));
await rein.task("none").catch((error: unknown) => console.log(error instanceof NotFound && error.code));
