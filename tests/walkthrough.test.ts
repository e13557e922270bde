// "Protect my origin from DDoS", through the official client.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { encode } from "gpt-tokenizer/encoding/o200k_base";
import { DEMO_ACCOUNT, DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { CLOUDFLARE, NEEDS_SPECS } from "./support/inputs.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import { TestWorker, cloudflareSource } from "./support/worker.ts";

const TOKEN = "cfut_walkthrough";
const ERAS = [
  ["2025-11-25", "legacy"],
  ["2026-07-28", { pin: "2026-07-28" }],
] as const;

async function walk(client: Client): Promise<void> {
  const run = async (name: string, code: string) => {
    const result: any = await client.callTool({ name, arguments: { code } });
    assert.equal(result.isError, false, result.content[0].text);
    return { value: JSON.parse(result.content[0].text), notes: result.content[1]?.text };
  };

  const routes = await run(
    "search",
    `async () => Object.entries(spec.paths)
    .filter(([path]) => path.includes("/zones/") && (path.includes("firewall/waf") || path.includes("rulesets")))
    .flatMap(([path, methods]) => Object.keys(methods).map((method) => method + " " + path))`,
  );
  assert.ok(
    routes.value.includes("put /zones/{zone_id}/rulesets/phases/{ruleset_phase}/entrypoint"),
  );

  const phases = await run(
    "search",
    `async () => {
    const find = (schema) => schema?.properties?.phase?.enum ?? Object.values(schema ?? {})
      .filter((part) => typeof part === "object").map(find).find(Boolean);
    return find(spec.paths["/zones/{zone_id}/rulesets"].get.responses[200]);
  }`,
  );
  assert.ok(phases.value.includes("ddos_l7"));

  const rulesets = await run(
    "execute",
    `async () =>
    (await cloudflare.request({ method: "GET", path: "/zones/${ZONE}/rulesets" })).result.map((ruleset) => ruleset.phase)`,
  );
  assert.ok(rulesets.value.includes("ddos_l7"));

  const updated = await run(
    "execute",
    `async () => {
    const path = (phase) => "/zones/${ZONE}/rulesets/phases/" + phase + "/entrypoint";
    const [ddos, waf] = await Promise.all(["ddos_l7", "http_request_firewall_managed"]
      .map((phase) => cloudflare.request({ method: "GET", path: path(phase) })));
    const rules = ddos.result.rules.map((rule) => ({ ...rule, description: "Sensitive" }));
    const { result } = await cloudflare.request({ method: "PUT", path: path("ddos_l7"), body: { rules } });
    return { waf: waf.result.rules.length, newer: result.version - ddos.result.version, rule: result.rules[0].description };
  }`,
  );
  assert.deepEqual(updated.value, { waf: 1, newer: 1, rule: "Sensitive" });
  assert.match(updated.notes, /^Completed writes:\n- PUT \S+ddos_l7\/entrypoint → 200, id 5e7/);
}

for (const [name, description, options] of [
  ["the demo's description", DEMO_DESCRIPTION, {}],
  ["Cloudflare's description", CLOUDFLARE, NEEDS_SPECS],
] as const) {
  describe(`on ${name}`, options, () => {
    for (const [version, mode] of ERAS) {
      test(`a client of ${version} does the walkthrough`, async (t) => {
        const upstream = await startUpstream({ [TOKEN]: DEMO_USER });
        const access = `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]`;
        const worker = await TestWorker.start(
          access + cloudflareSource(upstream.origin, 'auth = "caller"', description),
        );
        const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
        t.after(() => Promise.all([client.close(), worker.stop(), upstream.stop()]));
        const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };
        await client.connect(new StreamableHTTPClientTransport(worker.mcp, { requestInit }));
        assert.equal(client.getNegotiatedProtocolVersion(), version);

        const list = await client.listTools();
        assert.deepEqual(
          list.tools.map((tool) => [tool.name, tool.annotations?.readOnlyHint]),
          [
            ["search", true],
            ["execute", false],
          ],
        );
        const tokens = encode(JSON.stringify(list) + (client.getInstructions() ?? "")).length;
        t.diagnostic(`the tool list is ${tokens} tokens`);
        assert.ok(tokens <= 500, `${tokens} tokens`);
        for (const tool of list.tools) {
          const code = /^Example: (.+)$/m.exec(tool.description!)![1];
          const result: any = await client.callTool({ name: tool.name, arguments: { code } });
          assert.ok(
            JSON.parse(result.content[0].text).length > 0,
            `the example of ${tool.name} works`,
          );
        }
        await walk(client);
      });
    }
  });
}
