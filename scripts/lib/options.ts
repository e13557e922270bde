// Reading a command's options.
import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { UserError } from "./process.js";

export function readOptions<const Options extends ParseArgsOptionsConfig>(
  usage: string,
  options: Options,
) {
  if (process.argv.includes("--help")) {
    console.log(`Usage: ${usage}`);
    process.exit(0);
  }
  // Without `--`, npm keeps an option for itself: `npm run deploy --dry-run` would really deploy.
  const swallowed = Object.keys(options).find(
    (name) => process.env[`npm_config_${name.replace("-", "_")}`],
  );
  if (swallowed) throw new UserError(`put -- before --${swallowed}.\nUsage: ${usage}`);
  try {
    return parseArgs({ options }).values;
  } catch (error) {
    throw new UserError(`${(error as Error).message}\nUsage: ${usage}`);
  }
}
