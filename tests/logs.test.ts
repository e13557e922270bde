// The one log line of each call.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DEMO_ACCOUNT, DEMO_USER } from "../demo/api.ts";
import { mcpSource, modern, serveMcp, tool } from "./support/mcp.ts";
import { ZONE, never } from "./support/upstream.ts";
import { KEY, withMock } from "./support/worker.ts";

const TOKEN = "cfut_the-persons-own-token";
const server = await serveMcp((_, message) => modern(message, [tool("close-issue")]));
const { worker, upstream } = await withMock({
  config: `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n[limits]\ncpu_units = 5000000\nwall_seconds = 1\n${mcpSource("tracker", server.url)}`,
  source: 'auth = "caller"',
  holders: { [TOKEN]: DEMO_USER },
});
after(server.stop);

/** The only line that `call` logs. */
async function lineOf(call: () => Promise<unknown>): Promise<any> {
  worker.logs.length = 0;
  await call();
  for (let waited = 0; worker.logs.length === 0 && waited < 10_000; waited += 10) await sleep(10);
  assert.equal(worker.logs.length, 1);
  assert.doesNotMatch(worker.logs[0], new RegExp(`PRIVATE|\n|${TOKEN}|${KEY}`));
  return JSON.parse(worker.logs[0]);
}

test("it says who deleted a record, and holds no credential, body, query or program text", async () => {
  const path = `/zones/${ZONE}/dns_records`;
  const code = `console.log("PRIVATE");
    const { result } = await cloudflare.request({method: "POST", path: "${path}", query: {a: "PRIVATE"}, body: {type: "TXT", name: "a", content: "PRIVATE"}});
    await cloudflare.request({method: "DELETE", path: "${path}/" + result.id});
    await cloudflare.request({path: "/zones/PRIVATE"}).catch(() => {});
    await cloudflare.request({path: "/PRIVATE"}).catch(() => {});
    await tracker.close_issue({why: "PRIVATE"});
    throw new Error("PRIVATE");`;
  const {
    cpu_units,
    wall_ms,
    upstream: calls,
    ...line
  } = await lineOf(() => worker.call("execute", code, { token: TOKEN }));
  const { id, email } = DEMO_USER.user!;
  assert.deepEqual(line, {
    event: "call",
    caller: `user:${id}`,
    person: `user:${email}`,
    tool: "execute",
    outcome: "error",
  });
  assert.ok(cpu_units > 0 && wall_ms >= 0);
  const target = upstream.received.find(({ method }) => method === "DELETE")!.path;
  assert.deepEqual(calls[1], {
    source: "cloudflare",
    method: "DELETE",
    path: "/zones/{zone_id}/dns_records/{dns_record_id}",
    target,
    status: 200,
  });
  assert.deepEqual(
    calls.slice(2).map((call: any) => `${call.method} ${call.path}`),
    ["GET /zones/{zone_id}", "GET ", "server/discover ", "tools/list ", "tools/call close-issue"],
  );
});

test("each way to end, and each way to call, has its line", async () => {
  assert.equal((await lineOf(() => worker.call("search", "'PRIVATE'"))).outcome, "ok");
  const runaway = await lineOf(() => worker.call("execute", "for (;;);"));
  assert.deepEqual([runaway.outcome, runaway.cpu_units], ["limit", 5_000_000]);
  upstream.on("/zones/1", never);
  const stalled = await lineOf(() =>
    worker.call("execute", 'cloudflare.request({method: "DELETE", path: "/zones/1"})', {
      token: TOKEN,
    }),
  );
  assert.deepEqual(
    [stalled.outcome, stalled.upstream[0].target, stalled.upstream[0].status],
    ["limit", "/zones/1", null],
  );

  const call = (name: string) =>
    lineOf(() =>
      fetch(new URL(`/call/${name}`, worker.mcp), {
        method: "POST",
        headers: { authorization: `Bearer ${TOKEN}` },
      }),
    );
  const direct = await call("cloudflare_listZones");
  assert.deepEqual(
    [direct.tool, direct.outcome, direct.upstream[0].path],
    ["cloudflare_listZones", "ok", "/zones"],
  );
});
