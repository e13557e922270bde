// Two clients that are installed for the test: the MCP Inspector's command line, and the Python SDK.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { temporaryFolder } from "../../scripts/lib/build.ts";
import { KEY, withMock } from "../support/worker.ts";

const { worker } = await withMock();
const cwd = temporaryFolder();
const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { cwd })).stdout;
const PROGRAMS = {
  search: 'codemode.search("list zones")[0].id',
  execute: '(await cloudflare.paginate({path: "/zones"}))[0].name',
};
const RESULTS = ["GET /zones", "example.com"];

test("the Inspector's command line runs both tools", async () => {
  const inspect = async (...args: string[]) =>
    JSON.parse(
      await run(
        "npx",
        "--yes",
        "@modelcontextprotocol/inspector@2.19.0",
        "--cli",
        worker.mcp.href,
        "--transport",
        "http",
        "--header",
        `Authorization: Bearer ${KEY}`,
        ...args,
      ),
    );
  assert.equal((await inspect("--method", "tools/list")).tools.length, 2);
  const results = [];
  for (const [name, code] of Object.entries(PROGRAMS)) {
    results.push(
      (await inspect("--method", "tools/call", "--tool-name", name, "--tool-arg", `code=${code}`))
        .content[0].text,
    );
  }
  assert.deepEqual(results, RESULTS);
});

test("the Python SDK runs both tools", async (t) => {
  await run("python3", "-m", "venv", "venv");
  await run("venv/bin/pip", "install", "--quiet", "mcp");
  t.diagnostic(/^mcp==.*/m.exec(await run("venv/bin/pip", "freeze"))![0]);
  const printed = await run(
    "venv/bin/python",
    join(import.meta.dirname, "client.py"),
    worker.mcp.href,
    KEY,
    JSON.stringify(PROGRAMS),
  );
  assert.deepEqual(printed.trim().split("\n"), RESULTS);
});
