// The conformance suite imports fs.globSync, which Node 20 lacks, for a command that these tests do not run.
import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = asModule(`export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;`);

register(
  asModule(`export const resolve = (name, context, next) =>
    name === "fs" && context.parentURL?.includes("/conformance/dist/") ? { url: ${JSON.stringify(fs)}, shortCircuit: true } : next(name, context);`),
);
