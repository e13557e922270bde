// Reading a command's options.
import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { UserError, reportFailure } from "./process.js";

export const refuse = (message: string): never => reportFailure(new UserError(message));

export function wholeNumber(option: string, text: string, least: number, most = 2 ** 31): number {
  const isValid = /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most;
  return isValid
    ? Number(text)
    : refuse(`--${option} must be a number from ${least} to ${most}, and is "${text}"`);
}

export function oneOf(option: string, text: string | undefined, all: string[]): string[] {
  if (text === undefined) return all;
  return all.includes(text) ? [text] : refuse(`--${option} must be one of ${all.join(", ")}`);
}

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
  if (swallowed) refuse(`put -- before --${swallowed}.\nUsage: ${usage}`);
  try {
    return parseArgs({ options }).values;
  } catch (error) {
    return refuse(`${(error as Error).message}\nUsage: ${usage}`);
  }
}
