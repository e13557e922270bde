// The official MCP conformance suite.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { listen } from "../demo/http.ts";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";
import { KEY, withMock } from "./support/worker.ts";

const { worker } = await withMock();

// The suite cannot send a credential, so this adds one and changes nothing else.
const proxy = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${KEY}`];
  const forwarded = request(worker.mcp, { method: incoming.method, headers }, (response) => {
    response.pipe(outgoing.writeHead(response.statusCode!, response.rawHeaders));
  });
  incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
});
const url = `${await listen(proxy)}/mcp`;
after(() => proxy.close().closeAllConnections());

const SCENARIOS = {
  "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
  "2026-07-28": [
    "server-stateless",
    "tools-list",
    "caching",
    "http-header-validation",
    "dns-rebinding-protection",
    "server-sse-multiple-streams",
  ],
};

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`${scenario} passes for ${version}`, async () => {
      const args = ["server", "--url", url, "--scenario", scenario, "--spec-version", version];
      args.push("--expected-failures", join(import.meta.dirname, "conformance-baseline.yml"));
      const suite = join(ROOT, "node_modules", ".bin", "conformance");
      const { stdout } = await promisify(execFile)(suite, args, { cwd: temporaryFolder() }).catch(
        (error) => assert.fail(error.stdout + error.stderr),
      );
      assert.match(stdout, /Passed: [1-9]/, "some checks ran");
    });
  }
}
