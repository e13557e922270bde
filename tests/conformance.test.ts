// The official MCP conformance suite.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { listen } from "../demo/http.ts";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";
import { Visitor } from "./support/oauth.ts";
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

const suite = join(ROOT, "node_modules", ".bin", "conformance");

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
      const { stdout } = await promisify(execFile)(suite, args, { cwd: temporaryFolder() }).catch(
        (error) => assert.fail(error.stdout + error.stderr),
      );
      assert.match(stdout, /Passed: [1-9]/, "some checks ran");
    });
  }
}

// Together, because the second works from what the first has found.
test("both authorization scenarios pass", async () => {
  const visitor = new Visitor(worker);
  const spare = createServer();
  const { port } = new URL(await listen(spare));
  await once(spare.close(), "close");
  const { client_id } = (
    await visitor.register({ redirect_uris: ["http://127.0.0.1:3000/callback"] })
  ).json;
  const args = [
    "authorization",
    "--url",
    visitor.origin,
    "--client-id",
    client_id,
    "--resource",
    worker.mcp.href,
    "--port",
    port,
  ];
  const child = spawn(suite, args, {
    cwd: temporaryFolder(),
    timeout: 60_000,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  let [output, hasConsented] = ["", false];
  for await (const chunk of child.stdout) {
    const asked = /http:\S+\/authorize\?\S+(?=\s)/.exec((output += chunk))?.[0];
    if (!asked || hasConsented) continue;
    hasConsented = true;
    const { form } = await visitor.fetch(asked);
    const { headers } = await visitor.post("/authorize", {
      ...form,
      "access.cloudflare": "read",
      access_key: KEY,
    });
    await (await fetch(headers.get("location")!)).text();
  }
  assert.deepEqual(await closed, [0, null], output);
  for (const scenario of ["authorization-server-metadata-endpoint", "authorization-code-grant"]) {
    assert.match(output, new RegExp(`${scenario}: [1-9]\\d* passed, 0 failed`));
  }
  assert.ok(hasConsented);
});
