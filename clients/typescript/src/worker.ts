import type { Msg, NatsConnection, Subscription } from "@nats-io/transport-node";

import { find, findToken } from "./connection.js";
import { ConfigError, Forbidden, Unauthorized, Unreachable } from "./errors.js";
import { sleep } from "./line.js";
import { answer, type Log, type Tool } from "./tools.js";

/** Stands for the tenant of a token that was made with --all-tenants. */
export const ALL_TENANTS = "*";

export interface WorkerOptions {
  /** The worker's name in the manifest. */
  name: string;
  /** The tenant that the token is for, or ALL_TENANTS. */
  tenant: string;
  /** Functions, by the names of their tools. */
  tools: Record<string, Tool>;
  /** By default REIN_TOKEN. */
  token?: string;
  /** The server's URL. By default REIN_NATS, or else that of the data folder's system. */
  nats?: string;
  /** A data folder. By default REIN_DATA, and then the command line's. */
  data?: string;
  /** Gets what functions throw, and lost connections. By default console.error. */
  log?: (message: string, error?: unknown) => void;
}

export interface Worker {
  /** Takes no more calls, and resolves once those in hand are answered. */
  stop(): Promise<void>;
}

interface Link {
  connection: NatsConnection;
  subscription: Subscription;
}

/**
 * Serves plain functions as the tools whose manifest says `worker: NAME`, and resolves once it takes
 * calls. A server that cannot be reached is an error now, and later is waited for.
 */
export async function serve(options: WorkerOptions): Promise<Worker> {
  if (!options.name || !options.tenant) throw new ConfigError("a worker needs a name and a tenant");
  if (!findToken(options.token)) {
    throw new ConfigError("a worker needs a token, or REIN_TOKEN: `rein token create --worker NAME` makes one");
  }
  const log: Log = options.log ?? ((message, error) => console.error("%s:", message, error));
  const tools = new Map(Object.entries(options.tools));
  const inHand = new Set<Promise<void>>();
  const stopping = new AbortController();

  function take(message: Msg): void {
    const { reply } = message;
    if (!reply) return;
    const publish = (body: string) => {
      // Rein takes silence for an unknown outcome.
      if (!link.connection.isClosed()) link.connection.publish(reply, body);
    };
    const heartbeat = setInterval(publish, 1000, "");
    // A call can come with the subscription's first answer, before the link is kept.
    const work = listening
      .then(() => answer(tools, `/${escape(options.name)}`, message.string(), log))
      .then(publish)
      .catch((error: unknown) => log("a call went unanswered", error))
      .finally(() => {
        clearInterval(heartbeat);
        inHand.delete(work);
      });
    inHand.add(work);
  }

  // The library would come back to the same address, but an embedded server's changes with each start.
  async function keepListening(): Promise<void> {
    const stopped = new Promise((resolve) => stopping.signal.addEventListener("abort", resolve));
    for (let said = ""; !stopping.signal.aborted; ) {
      try {
        if (!link.connection.isClosed()) await Promise.race([link.connection.closed(), stopped]);
        await sleep(1000, stopping.signal);
        link = await (listening = listen(options, take));
        said = "";
      } catch (error) {
        if (!stopping.signal.aborted && said !== (said = String(error))) log(`worker ${options.name} keeps trying`, said);
      }
    }
  }

  let listening = listen(options, take);
  let link = await listening;
  const keeper = keepListening();
  const ended = keeper.then(async () => {
    const lost = () => undefined;
    await Promise.race([link.subscription.drain().catch(lost), link.connection.closed()]);
    await Promise.all(inHand);
    await link.connection.flush().catch(lost);
    await link.connection.close();
  });
  return {
    stop() {
      stopping.abort();
      return ended;
    },
  };
}

async function listen(options: WorkerOptions, take: (message: Msg) => void): Promise<Link> {
  const { name, tenant } = options;
  const { address, token } = find({ ...options, address: options.nats }, "REIN_NATS", "nats");
  // A program that serves no tool does not load NATS.
  const nats = await import("@nats-io/transport-node");
  let connection: NatsConnection | undefined;
  try {
    const tls = address.startsWith("tls://") ? {} : undefined; // the library ignores the scheme
    connection = await nats.connect({ servers: address.split(","), token, tls, name, reconnect: false, pingInterval: 10_000 });
    let refused = false;
    const subscription = connection.subscribe(`rein.work.${tenant === ALL_TENANTS ? "*" : escape(tenant)}.${escape(name)}`, {
      queue: "workers",
      callback: (error, message) => (error ? void (refused = true) : take(message)),
    });
    await connection.flush(); // a refusal comes on its own, ahead of this answer
    if (refused) throw new Forbidden(403, "forbidden", `the token is not for worker ${name} of tenant ${tenant}`);
    return { connection, subscription };
  } catch (cause) {
    await connection?.close();
    if (cause instanceof Forbidden) throw cause;
    if (cause instanceof nats.AuthorizationError) throw new Unauthorized(401, "unauthorized", "NATS refused the token");
    throw new Unreachable(`cannot reach Rein's NATS server: ${String(cause)}`, { cause });
  }
}

function escape(id: string): string {
  return id.replace(/[^A-Za-z0-9_-]+/g, (text) => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&"));
}
