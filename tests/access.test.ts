// Who is admitted, and what each source lets them do.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { DEMO_ACCOUNT, DEMO_USER, type Holder } from "../demo/api.ts";
import { ApiError, ok } from "../demo/envelope.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import { KEY, OPERATOR_TOKEN, TestWorker, cloudflareSource, withMock } from "./support/worker.ts";

const OTHER_ACCOUNT = { id: "other-account", name: "Other" };
const user = (name: string, accounts = [OTHER_ACCOUNT]): Holder => ({
  tokenId: `${name}-token`,
  user: { id: `${name}-id`, email: `${name}@example.com` },
  accounts,
});
const holders: Record<string, Holder> = {
  cfut_writer: user("writer", [DEMO_ACCOUNT]),
  cfut_reader: user("reader"),
  cfut_both: user("both", [DEMO_ACCOUNT, OTHER_ACCOUNT]),
  cfut_stranger: user("stranger"),
  cfut_throttled: user("throttled", [DEMO_ACCOUNT]),
  cfut_blind: user("blind", []),
  cfat_account: { tokenId: "account-token", accounts: [DEMO_ACCOUNT] },
  cfat_stranger: { tokenId: "strange-token", accounts: [OTHER_ACCOUNT] },
  unprefixed: { tokenId: "old-token", accounts: [DEMO_ACCOUNT] },
};
const access = `[access]\nallow = ["account:${DEMO_ACCOUNT.id}", "user:Reader@Example.com", "token:blind-token"]\n`;
const LIST_ZONES = '(await cloudflare.request({ path: "/zones" })).result.length';

async function ping(worker: TestWorker, token: string) {
  const response = await worker.post(
    { jsonrpc: "2.0", id: 1, method: "ping" },
    { authorization: `Bearer ${token}` },
  );
  return {
    status: response.status,
    headers: response.headers,
    message: (await response.json()).error?.message,
  };
}

describe("with each caller's own credential", async () => {
  const { worker, upstream } = await withMock({
    config: access,
    source: 'auth = "caller"',
    holders,
  });

  test("no credential and a bad one get 401", async () => {
    const anonymous = await fetch(worker.mcp, { method: "POST", body: "{}" });
    assert.deepEqual(
      [anonymous.status, anonymous.headers.get("www-authenticate")?.includes("error")],
      [401, false],
    );
    const bad = await ping(worker, "cfut_nobody");
    assert.equal(bad.status, 401);
    assert.match(bad.headers.get("www-authenticate")!, /error="invalid_token"/);
  });

  test("an unknown identity is refused with the line that admits it", async (t) => {
    for (const [token, line] of [
      ["cfut_stranger", 'allow = ["user:stranger@example.com"]'],
      ["cfat_stranger", 'allow = ["token:strange-token"]'],
    ]) {
      const { status, message } = await ping(worker, token);
      assert.deepEqual([status, message.endsWith(line)], [403, true], message);
      const amended = await TestWorker.start(
        `[access]\n${line}${cloudflareSource(upstream.origin, 'auth = "caller"')}`,
      );
      t.after(() => amended.stop());
      assert.equal((await ping(amended, token)).status, 200);
    }
  });

  test("an account token is admitted, and ten calls cause one probe", async () => {
    for (const token of ["cfat_account", "unprefixed"]) {
      upstream.reset();
      const ids = await Promise.all(
        Array.from({ length: 10 }, () => worker.value("execute", "[accountId]", { token })),
      );
      assert.deepEqual(new Set(ids.flat()), new Set([DEMO_ACCOUNT.id]));
      assert.equal(upstream.received.filter(({ path }) => path.startsWith("/accounts?")).length, 1);
    }
  });

  test("a token that may see neither its user nor an account is known by its id", async () => {
    upstream.on("/user", () => new ApiError(403, 9109, "Unauthorized").toResponse());
    await worker.failure("execute", "accountId", /lists no account/, { token: "cfut_blind" });
  });

  test("a 429 or a 5xx on the probe is not a bad token, and is not remembered", async () => {
    upstream.on("/user", () => new Response("", { status: 429, headers: { "retry-after": "7" } }));
    const throttled = await ping(worker, "cfut_throttled");
    assert.deepEqual([throttled.status, throttled.headers.get("retry-after")], [429, "7"]);
    upstream.on("/user", () => new Response("", { status: 502 }));
    assert.equal((await ping(worker, "cfut_throttled")).status, 503);
    upstream.reset();
    assert.equal((await ping(worker, "cfut_throttled")).status, 200);
  });

  test("each call goes out with its own caller's token", async () => {
    const code = '[(await cloudflare.request({ path: "/user" })).result.email]';
    const names = ["writer", "reader", "both", "writer", "reader", "both"];
    const emails = await Promise.all(
      names.map((name) => worker.value("execute", code, { token: `cfut_${name}` })),
    );
    assert.deepEqual(
      emails.flat(),
      names.map((name) => `${name}@example.com`),
    );
  });

  test("with two accounts, only reading `accountId` needs `account_id`", async () => {
    const token = "cfut_both";
    await worker.failure(
      "execute",
      "accountId",
      /2 accounts.*acc0+1 \(Demo account\), other-account \(Other\)/,
      { token },
    );
    assert.equal(await worker.value("execute", LIST_ZONES, { token }), 2);
    assert.deepEqual(
      await worker.value("execute", "[accountId]", { token, account_id: "other-account" }),
      ["other-account"],
    );
  });

  test("ACCESS_KEY cannot use the source, and never goes upstream, even mistyped", async () => {
    await worker.failure("execute", LIST_ZONES, /unavailable with ACCESS_KEY/);
    await worker.failure("execute", "accountId", /unavailable with ACCESS_KEY/);
    for (const typo of [
      KEY.slice(1),
      KEY.slice(0, -1),
      `"${KEY}"`,
      `${KEY.slice(0, 20)}x${KEY.slice(21)}`,
    ]) {
      assert.equal((await ping(worker, typo)).status, 401);
    }
    assert.deepEqual(upstream.received, []);
  });
});

describe("with the operator's secret", async () => {
  const source =
    'auth = { bearer = "API_TOKEN" }\nallow = ["user:writer-id"]\nallow_read = ["user:reader@example.com"]';
  const { worker, upstream } = await withMock({ config: access, source, holders });
  const create = `cloudflare.request({ method: "POST", path: "/zones/${ZONE}/dns_records", body: { type: "A", name: "a", content: "b" } })`;

  test("the operator and `allow` may write, with that secret", async () => {
    for (const token of [KEY, "cfut_writer"]) {
      assert.equal((await worker.value("execute", create, { token })).success, true);
      assert.equal(
        upstream.received.at(-1)!.headers.get("authorization"),
        `Bearer ${OPERATOR_TOKEN}`,
      );
    }
  });

  test("`allow_read` may only read", async () => {
    const token = "cfut_reader";
    assert.equal(await worker.value("execute", LIST_ZONES, { token }), 2);
    upstream.on("/graphql", () => Response.json({ data: 1 }));
    assert.equal(
      (
        await worker.value(
          "execute",
          'cloudflare.request({ method: "POST", path: "/graphql", body: { query: "{ a }" } })',
          { token },
        )
      ).result,
      1,
    );
    upstream.reset();
    for (const code of [
      create,
      'cloudflare.request({ path: "/zones", headers: { "X-HTTP-Method-Override": "DELETE" } })',
      'cloudflare.request({ method: "POST", path: "/graphql", body: { query: "mutation { a }" } })',
      'cloudflare.request({ method: "POST", path: "/graphql", body: { query: "{ a }", Query: "mutation { a }" } })',
      'cloudflare.request({ path: "/accounts/a/cfd_tunnel/b/%54oken/" })',
    ]) {
      await worker.failure("execute", code, /may only read/, { token });
    }
    assert.deepEqual(upstream.received, []);
  });

  test("any other admitted caller gets neither the secret nor the description", async () => {
    const token = "cfut_both";
    await worker.failure("execute", LIST_ZONES, /not open to this caller/, { token });
    await worker.failure("search", "spec", /No source is open/, { token });
    assert.ok(
      upstream.received.every(({ headers }) => headers.get("authorization") === `Bearer ${token}`),
    );
  });
});

test("an empty `allow` admits nobody, and a short ACCESS_KEY does not work", async (t) => {
  const upstream = await startUpstream(holders);
  const worker = await TestWorker.start(cloudflareSource(upstream.origin, 'auth = "caller"'), {
    ACCESS_KEY: "short",
  });
  t.after(() => Promise.all([worker.stop(), upstream.stop()]));
  const short = await ping(worker, "short");
  assert.deepEqual([short.status, upstream.received], [401, []]);
  assert.match(short.message, /at least 32 characters/);
  assert.equal((await ping(worker, "cfut_writer")).status, 403);
});

test("sources of other APIs: no probe, no envelope, a missing secret by name, and a rate limit", async (t) => {
  const upstream = await startUpstream({});
  const table = (name: string, more: string) =>
    `[sources.${name}]\nopenapi = ${JSON.stringify(DEMO_DESCRIPTION)}\nbase_url = "${upstream.origin}"\n${more}\n`;
  const worker = await TestWorker.start(
    `[limits]\ncalls_per_minute = 3\n${table("open", "")}${table("locked", 'auth = { bearer = "UNSET" }')}`,
  );
  t.after(() => Promise.all([worker.stop(), upstream.stop()]));
  assert.equal((await ping(worker, "cfut_writer")).status, 401);
  upstream.on("/plain", () => ok(1));
  assert.equal(
    (await worker.value("execute", 'open.request({ path: "/plain" })')).result.result,
    1,
  );
  assert.deepEqual(
    upstream.received.map(({ headers }) => headers.get("authorization")),
    [null],
  );
  await worker.failure("execute", 'locked.request({ path: "/plain" })', /needs the secret UNSET/);
  await worker.failure(
    "search",
    'codemode.describe("GET /zones")',
    /Pass \{source\}: open, locked/,
  );
  const fourth = await worker.post({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "search", arguments: { code: "1" } },
  });
  assert.deepEqual([fourth.status, Number(fourth.headers.get("retry-after")) > 0], [429, true]);
  assert.match((await fourth.json()).error.message, /3 calls a minute/);
});

test("many right tokens that arrive together from one address are all admitted", async (t) => {
  const tokens = Array.from({ length: 50 }, (_, index) => `cfut_colleague${index}`);
  const api = await startUpstream(Object.fromEntries(tokens.map((token) => [token, DEMO_USER])));
  const shared = await TestWorker.start(
    `[access]\nallow = ["user:${DEMO_USER.user!.id}"]\n${cloudflareSource(api.origin, 'auth = "caller"')}`,
  );
  t.after(() => Promise.all([shared.stop(), api.stop()]));
  const values = await Promise.all(tokens.map((token) => shared.value("execute", "1", { token })));
  assert.deepEqual(new Set(values), new Set([1]));
});
