// Running the operator's commands.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { temporaryFolder } from "../../scripts/lib/build.ts";
import { ROOT } from "../../scripts/lib/process.js";

/** Runs a command until it prints `until` or ends, and stops it and its children after the test. */
export async function launch(
  t: TestContext,
  command: string[],
  until: RegExp,
  env: Record<string, string> = {},
) {
  const child = spawn(command[0], command.slice(1), {
    cwd: ROOT,
    env: { ...process.env, ACCESS_KEY: "", ...env },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const closed = once(child, "close");
  t.after(async () => {
    if (child.exitCode === null) process.kill(-child.pid!, "SIGTERM");
    await closed;
  });
  let output = "";
  const printed = Promise.withResolvers<void>();
  for (const stream of [child.stdout, child.stderr]) {
    stream.on(
      "data",
      (chunk) => until.test((output += stripVTControlCharacters(`${chunk}`))) && printed.resolve(),
    );
  }
  await Promise.race([printed.promise, closed]);
  assert.match(output, until);
  return { output, closed, all: () => output };
}

export const zoneNames = (url: string, key: string) =>
  execute(
    url,
    key,
    "(await cloudflare.paginate({ path: '/zones' })).map((zone) => zone.name).join()",
  );

export async function execute(url: string, key: string, code: string): Promise<string> {
  const params = { name: "execute", arguments: { code } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body,
  });
  return (await response.json()).result.content[0].text;
}

export function configFile(
  text: string,
  name = "codemode.toml",
  folder = temporaryFolder(),
): string {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}
