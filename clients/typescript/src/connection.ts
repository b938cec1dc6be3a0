import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

import { ConfigError } from "./errors.js";

/** Returns the token given, or REIN_TOKEN. */
export function findToken(token: string | undefined): string | undefined {
  if (token?.trim() === "") throw new ConfigError("the token is empty");
  return (token ?? process.env.REIN_TOKEN)?.trim() || undefined;
}

/** Completes an address and a token as the command line does. A folder's token goes only to that folder's server. */
export function find(
  given: { address?: string; token?: string; data?: string },
  variable: string,
  key: "http" | "nats",
): { address: string; token: string } {
  const token = findToken(given.token);
  const address = given.address || (given.data ? undefined : process.env[variable]);
  if (address) {
    if (!token) throw new ConfigError("a server's address needs a token, or REIN_TOKEN");
    return { address, token };
  }
  const path = join(given.data || process.env.REIN_DATA || defaultFolder(), "connection.json");
  try {
    const announced = JSON.parse(readFileSync(path, "utf8")) as Record<typeof key | "token", string>;
    return { address: announced[key], token: token ?? announced.token };
  } catch (cause) {
    throw new ConfigError(`found no running Rein in ${path}: set ${variable} and REIN_TOKEN, or start \`rein up\``, { cause });
  }
}

function defaultFolder(): string {
  const state = process.env.XDG_STATE_HOME ?? "";
  return join(isAbsolute(state) ? state : join(homedir(), ".local", "state"), "rein");
}
