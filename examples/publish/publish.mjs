// Submits a task and prints its end, with only the NATS and CloudEvents packages.
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { CloudEvent } from "cloudevents";

const sender = "acme.user-1"; // the token's tenant and user
const event = new CloudEvent({
  source: "/examples/publish",
  type: "rein.task.submitted.v1",
  data: { agent: "greeter", input: "Say hello." },
});

const connection = await connect({ servers: process.env.REIN_NATS, token: process.env.REIN_TOKEN });
// Subscribe first, since notices are not stored.
const notices = connection.subscribe(`rein.out.${sender}.${event.id}`, { max: 1, timeout: 60_000 });
await jetstream(connection).publish(`rein.in.${sender}`, JSON.stringify(event));
for await (const message of notices) {
  const notice = new CloudEvent(message.json());
  console.log(JSON.stringify(notice.data));
  process.exitCode = notice.type === "rein.task.finished.v1" ? 0 : 1; // or it waits for a person, or was refused
}
await connection.close();
