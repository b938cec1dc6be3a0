// The worker of billing.yaml. The other languages' behave alike.
import { Refusal, serve } from "rein-client";

async function pay({ how, amount = 0 }, { principal, idempotencyKey, task }) {
  if (how === "refuse") throw new Refusal("The account is closed.");
  if (how === "raise") throw new Error("password hunter2");
  if (how === "large") return "x".repeat(1_000_000);
  if (how === "unencodable") return NaN;
  if (how === "bank") await fetch(process.env.BANK);
  return { amount, principal, key: idempotencyKey, task };
}

const worker = await serve({ name: "billing.eu", tenant: process.env.TENANT, tools: { pay, look: (args) => args } });
process.once("SIGTERM", () => worker.stop());
