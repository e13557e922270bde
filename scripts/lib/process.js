// Running other programs, and failing in a way that a person can read.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A failure whose message says it all, so that no stack is printed. */
export class UserError extends Error {}

/**
 * @param {unknown} error
 * @returns {never}
 */
export function reportFailure(error) {
  console.error(error instanceof UserError ? `error: ${error.message}` : error);
  process.exit(1);
}

/**
 * Runs a program in the checkout, and throws if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
export async function run(program, args, env = {}) {
  const child = spawn(program, args, {
    cwd: ROOT,
    env: { ...process.env, ...env },
    stdio: "inherit",
  });
  const [code] = await once(child, "exit");
  if (code !== 0) throw new UserError(`\`${[program, ...args].join(" ")}\` failed`);
}

/**
 * What a program prints, or nothing if it is missing or fails.
 * @param {string} program
 * @param {string[]} args
 */
export function output(program, args) {
  const { status, stdout } = spawnSync(program, args, { cwd: ROOT, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}
