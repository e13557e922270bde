// "Protect my origin from DDoS", through the official client.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { encode } from "gpt-tokenizer/encoding/o200k_base";
import { DEMO_ACCOUNT, DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { CLOUDFLARE, NEEDS_SPECS, readCases } from "./support/inputs.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import { TestWorker, cloudflareSource } from "./support/worker.ts";

const TOKEN = "cfut_walkthrough";
const ERAS = [
  ["2025-11-25", "legacy"],
  ["2026-07-28", { pin: "2026-07-28" }],
] as const;

async function walk(client: Client): Promise<void> {
  const steps = readCases("walkthrough");
  const run = async ({ tool: name, code }: { tool: string; code: string }) => {
    const result: any = await client.callTool({
      name,
      arguments: { code: code.replaceAll("ZONE", ZONE) },
    });
    assert.equal(result.isError, false, result.content[0].text);
    return { value: JSON.parse(result.content[0].text), notes: result.content[1]?.text };
  };

  const routes = await run(steps[0]);
  assert.ok(
    routes.value.includes("put /zones/{zone_id}/rulesets/phases/{ruleset_phase}/entrypoint"),
  );

  const phases = await run(steps[1]);
  assert.ok(phases.value.includes("ddos_l7"));

  const rulesets = await run(steps[2]);
  assert.ok(rulesets.value.includes("ddos_l7"));

  const updated = await run(steps[3]);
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
