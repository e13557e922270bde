// Downloading the typed module, and checking programs against it with `tsc`.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { temporaryFolder } from "../../scripts/lib/build.ts";
import { ROOT } from "../../scripts/lib/process.js";
import { KEY, type TestWorker } from "./worker.ts";

export const fetchModule = (
  worker: TestWorker,
  query = "",
  headers: Record<string, string> = {},
): Promise<Response> =>
  fetch(new URL(`/.well-known/mcp/codemode.ts${query}`, worker.mcp), {
    headers: { authorization: `Bearer ${KEY}`, ...headers },
  });

/** Saves it as `codemode.mts`, and returns that path. */
export async function saveModule(
  worker: TestWorker,
  query = "",
  folder = temporaryFolder(),
): Promise<string> {
  const response = await fetchModule(worker, query);
  const text = await response.text();
  assert.equal(response.status, 200, text);
  writeFileSync(join(folder, "codemode.mts"), text);
  return join(folder, "codemode.mts");
}

const AsyncFunction: any = (async () => {}).constructor;

/** Its exports, its path, and `onBothSides`, which runs one program in Node and in the sandbox, and returns what both must give. */
export async function importModule(worker: TestWorker): Promise<any> {
  process.env.AGENT_GATEWAY_TOKEN = KEY;
  const path = await saveModule(worker);
  const exported = await import(path);
  async function onBothSides(code: string): Promise<unknown> {
    const outside = JSON.parse(
      JSON.stringify([await new AsyncFunction("codemode", code)(exported.codemode)]),
    );
    assert.deepEqual(
      await worker.value("execute", `return [await (async () => {${code}})()]`),
      outside,
    );
    return outside[0];
  }
  return { ...exported, path, onBothSides };
}

export async function typeCheck(files: string[], ...options: string[]): Promise<void> {
  const args = [
    "--strict",
    "--noEmit",
    "--allowImportingTsExtensions",
    "--module",
    "nodenext",
    "--target",
    "es2022",
    ...options,
  ];
  await promisify(execFile)(join(ROOT, "node_modules", ".bin", "tsc"), [...args, ...files], {
    cwd: temporaryFolder(),
    maxBuffer: 1 << 26,
  }).catch((error) => assert.fail(error.stdout.slice(0, 3000) || error.message));
}
