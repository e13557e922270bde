// The authorization server's protocol: discovery, clients, the consent form, and codes.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { REDIRECT, Visitor, connect, statusWith } from "./support/oauth.ts";
import { KEY, TestWorker, cloudflareSource, withMock } from "./support/worker.ts";

/** Stands in for the internet, so that nothing is fetched from it. */
const documents = new Map<string, () => Response>();
const fetched: string[] = [];
const outboundService = async ({ url }: Request) => (
  fetched.push(url),
  documents.get(url)?.() ?? new Response("", { status: 404 })
);

const { worker } = await withMock({ serving: { outboundService } });
const { origin } = worker.mcp;

function publish(client_id: string, metadata: object, headers = {}): string {
  documents.set(client_id, () =>
    Response.json(
      { client_id, client_name: "Published", redirect_uris: [REDIRECT], ...metadata },
      { headers },
    ),
  );
  return client_id;
}

test("a client finds its way from a 401, from any page", async () => {
  const visitor = new Visitor(worker);
  for (const path of ["/mcp", "/mcp?readonly"]) {
    const challenge = (await visitor.fetch(path, { method: "POST" })).headers.get(
      "www-authenticate",
    )!;
    const resource = await visitor.fetch(/^Bearer resource_metadata="(.+)"$/.exec(challenge)![1]);
    assert.deepEqual(
      [resource.json.resource, resource.json.authorization_servers, resource.json.scopes_supported],
      [origin + path, [origin], ["cloudflare:read"]],
    );
  }
  assert.equal(
    (await visitor.fetch("/.well-known/oauth-protected-resource")).json.resource,
    `${origin}/mcp`,
  );
  const server = await visitor.fetch("/.well-known/oauth-authorization-server");
  assert.deepEqual(
    [server.json.issuer, server.json.code_challenge_methods_supported],
    [origin, ["S256"]],
  );
  for (const response of [
    server,
    await visitor.fetch("/token", { method: "OPTIONS" }),
    await visitor.post("/token", {}),
  ]) {
    assert.equal(response.headers.get("access-control-allow-origin"), "*");
  }
  assert.equal((await visitor.post("/introspect", {})).status, 404);
});

describe("real clients' shapes", () => {
  const loopback = ["http://localhost/callback", "http://127.0.0.1/callback"];
  const grant_types = ["authorization_code", "refresh_token"];
  const claude = {
    client_name: "Claude",
    redirect_uris: ["https://claude.ai/api/mcp/auth_callback"],
    grant_types,
    response_types: ["code"],
  };
  const chatgpt = {
    client_name: "ChatGPT",
    redirect_uris: ["https://chatgpt.com/connector_platform_oauth_redirect"],
    grant_types,
  };
  const vscode = {
    client_name: "Visual Studio Code",
    redirect_uris: ["http://127.0.0.1:33418/", "https://vscode.dev/redirect"],
    grant_types: [...grant_types, "urn:ietf:params:oauth:grant-type:device_code"],
    application_type: "native",
    token_endpoint_auth_method: "none",
  };
  const cursor = {
    client_name: "Cursor",
    redirect_uris: [
      "cursor://anysphere.cursor-mcp/oauth/callback",
      "https://www.cursor.com/agents/mcp/oauth/callback",
      "http://localhost:8787/callback",
    ],
    grant_types,
  };

  for (const [name, url, metadata, redirect_uri] of [
    [
      "Claude, by its document",
      "https://claude.ai/oauth/mcp-oauth-client-metadata",
      { ...claude, token_endpoint_auth_method: "none" },
    ],
    [
      "Claude, by registering",
      undefined,
      { ...claude, token_endpoint_auth_method: "client_secret_post", scope: "claudeai" },
    ],
    [
      "Claude Code",
      "https://claude.ai/oauth/claude-code-client-metadata",
      { redirect_uris: loopback, grant_types },
      "http://localhost:51234/callback",
    ],
    [
      "ChatGPT, by its document",
      "https://chatgpt.com/oauth/client.json",
      {
        ...chatgpt,
        token_endpoint_auth_method: "private_key_jwt",
        token_endpoint_auth_methods_supported: ["none", "private_key_jwt"],
      },
    ],
    ["ChatGPT, by registering", undefined, chatgpt],
    [
      "Codex",
      "https://chatgpt.com/oauth/codex/client.json",
      { redirect_uris: loopback },
      "http://127.0.0.1:1455/callback",
    ],
    [
      "VS Code, by its document",
      "https://vscode.dev/oauth/client-metadata.json",
      vscode,
      "http://127.0.0.1:40000/",
    ],
    ["VS Code, by registering", undefined, vscode, "https://vscode.dev/redirect"],
    ["Cursor", undefined, cursor, "http://localhost:8787/callback"],
  ] as [string, string | undefined, { redirect_uris: string[] }, string?][]) {
    test(name, async () => {
      const visitor = new Visitor(worker);
      const { client_id, client_secret } = url
        ? ({ client_id: publish(url, metadata) } as any)
        : (await visitor.register(metadata)).json;
      const target = redirect_uri ?? metadata.redirect_uris[0];
      const flow = await visitor.authorize({
        client_id,
        redirect_uri: target,
        scope: "cloudflare:read offline_access claudeai",
      });
      const approved = await flow.submit();
      assert.ok(approved.headers.get("location")!.startsWith(`${target}?code=`), approved.text);
      assert.deepEqual([approved.redirect.state, approved.redirect.iss], ["a b&c", origin]);
      const tokens = await flow.redeem(approved.redirect.code, { client_secret });
      assert.deepEqual(
        [tokens.json.scope, tokens.headers.get("cache-control")],
        ["cloudflare:read", "no-store"],
      );
      assert.equal(await statusWith(worker, tokens.json.access_token), 200);
    });
  }
});

test("a bad registration is refused with its reason", async () => {
  const visitor = new Visitor(worker);
  for (const [metadata, error] of [
    ...[
      [],
      ["http://client.example.com/"],
      ["javascript:alert(1)", REDIRECT],
      [`${REDIRECT}#a`],
      ["app://only"],
      [`${REDIRECT}/${"a".repeat(600)}`],
    ].map((redirect_uris) => [{ redirect_uris }, "invalid_redirect_uri"]),
    ...[
      { client_name: 1 },
      { grant_types: ["client_credentials"] },
      { token_endpoint_auth_method: "private_key_jwt" },
    ].map((more) => [more, "invalid_client_metadata"]),
  ] as [object, string][]) {
    const { status, json } = await visitor.register(metadata);
    assert.deepEqual([status, json.error], [400, error], JSON.stringify(metadata));
  }
  assert.match(
    (await visitor.register({ extra: "x".repeat(1e5) })).json.error_description,
    /at most 65536 bytes/,
  );
});

test("a confidential client needs its secret", async () => {
  const visitor = new Visitor(worker);
  const { client_id, client_secret } = (
    await visitor.register({ token_endpoint_auth_method: undefined })
  ).json;
  const flow = await visitor.authorize({ client_id });
  const { code } = (await flow.submit()).redirect;
  for (const wrong of [undefined, "wrong"])
    assert.equal((await flow.redeem(code, { client_secret: wrong })).json.error, "invalid_client");
  assert.equal(
    (
      await flow.redeem(
        code,
        { client_id: undefined },
        { authorization: `Basic ${btoa(`${client_id}:${client_secret}`)}` },
      )
    ).status,
    200,
  );
});

test("a metadata document is checked, cached, and outlived by an approved copy", async () => {
  const visitor = new Visitor(worker);
  const page = async (client_id: string) => (await visitor.authorize({ client_id })).page;
  const url = (name: string) => `https://client.example.com/${name}.json`;
  assert.match(
    (await page(publish(url("other"), { client_id: url("else") }))).text,
    /not its own URL/,
  );
  assert.match(
    (await page(publish(url("secret"), { token_endpoint_auth_method: "client_secret_basic" })))
      .text,
    /method `none`/,
  );
  assert.match(
    (await page(publish(url("large"), { extra: "x".repeat(20_000) }))).text,
    /over 16384 bytes/,
  );
  documents.set(url("moved"), () => Response.redirect(url("target")));
  assert.match((await page(url("moved"))).text, /answered 302/);

  fetched.length = 0;
  for (const id of ["https://localhost/a", "https://127.0.0.1/a", "http://client.example.com/a"])
    assert.equal((await page(id)).status, 400);
  await connect(worker, {}, { client_id: publish(url("cached"), {}) });
  assert.deepEqual(fetched, [url("cached")]);

  await connect(
    worker,
    {},
    { client_id: publish(url("flaky"), {}, { "cache-control": "no-store" }) },
  );
  documents.delete(url("flaky"));
  assert.equal((await page(url("flaky"))).status, 200);
  documents.set(url("flaky"), () => new Response("", { status: 410 }));
  assert.equal((await page(url("flaky"))).status, 400);
  documents.delete(url("flaky"));
  assert.equal((await page(url("flaky"))).status, 400);
});

test("an unknown client or redirect URI is never redirected to", async () => {
  const visitor = new Visitor(worker);
  const { client_id } = (
    await visitor.register({ redirect_uris: [REDIRECT, "app://own", "http://127.0.0.1/a"] })
  ).json;
  for (const query of [
    { client_id: "unknown" },
    ...[
      `${REDIRECT}/x`,
      "https://client.example.com:8443/callback",
      "app://own",
      "http://localhost/a",
      undefined,
    ].map((redirect_uri) => ({ client_id, redirect_uri })),
  ]) {
    const { page } = await visitor.authorize(query);
    assert.deepEqual(
      [page.status, page.headers.get("location")],
      [400, null],
      JSON.stringify(query),
    );
  }
});

test("any other fault goes back to an approved client, with `state` and `iss`", async () => {
  const { visitor, client_id } = await connect(worker);
  for (const [query, error] of [
    [{ code_challenge: undefined }, "invalid_request"],
    [{ code_challenge_method: "plain" }, "invalid_request"],
    [{ response_type: "token" }, "unsupported_response_type"],
    [{ resource: "https://other.example/mcp" }, "invalid_target"],
  ] as const) {
    assert.equal((await visitor.authorize(query)).page.status, 400, "a stranger gets no redirect");
    const { redirect } = (await visitor.authorize({ ...query, client_id })).page;
    assert.deepEqual([redirect.error, redirect.state, redirect.iss], [error, "a b&c", origin]);
  }
  const denied = await (await visitor.authorize()).submit({ decision: "deny" });
  assert.deepEqual(
    [denied.status, denied.redirect.error, denied.redirect.iss, denied.redirect.code],
    [302, "access_denied", origin, undefined],
  );
  for (const resource of [`${origin}/mcp?x=1`, `${origin.toUpperCase()}/mcp/`, undefined])
    await connect(worker, {}, { resource });
});

test("`resource` is the URL as it was typed, and a read-only one gets no token that writes", async () => {
  const visitor = new Visitor(worker);
  for (const path of ["/mcp/", "/mcp?readonly=true"]) {
    const { json } = await visitor.fetch(`/.well-known/oauth-protected-resource${path}`);
    assert.equal(json.resource, origin + path);
  }
  const { refresh } = await connect(worker, { "access.cloudflare": "write" });
  assert.equal(
    (await refresh(undefined, { resource: `${origin}/mcp?readonly` })).json.error,
    "invalid_grant",
  );
  assert.equal((await refresh()).status, 200);
});

test("the form resists forgery and framing, and shows a client's name as text", async () => {
  const visitor = new Visitor(worker);
  const { client_id } = (await visitor.register({ client_name: '<img src=x>"\u202e' })).json;
  const { page, submit } = await visitor.authorize({ client_id, state: '"><b>' });
  assert.doesNotMatch(page.body, /<img src=x|<b>|\u202e/);
  assert.match(page.headers.get("content-security-policy")!, /frame-ancestors 'none'/);
  assert.match(page.headers.get("set-cookie")!, /HttpOnly; SameSite=Lax/);

  const fields = { ...page.form, "access.cloudflare": "read", access_key: KEY };
  assert.equal(
    (await new Visitor(worker).post("/authorize", fields)).status,
    403,
    "another browser",
  );
  assert.equal(
    (await visitor.post("/authorize", fields, { origin: "https://other.example" })).status,
    403,
    "another site",
  );
  assert.equal(
    (await submit({ request: page.form.request.replace("state=", "state=x") })).status,
    403,
    "another request",
  );

  const wrong = await submit({ access_key: "wrong-key", "access.cloudflare": "write" });
  assert.match(wrong.text, /not this server's access key/);
  assert.match(wrong.body, /value="write" checked/);
  assert.doesNotMatch(wrong.body, /wrong-key/);
  assert.equal((await submit(wrong.form)).status, 302);
});

test("a code needs its own client, verifier and redirect URI, and a mistake does not use it up", async () => {
  const visitor = new Visitor(worker);
  const { submit, redeem } = await visitor.authorize();
  const { code } = (await submit()).redirect;
  for (const [fields, error] of [
    [{ code_verifier: "x".repeat(43) }, "invalid_grant"],
    [{ code_verifier: undefined }, "invalid_request"],
    [{ redirect_uri: `${REDIRECT}/x` }, "invalid_grant"],
    [{ client_id: (await visitor.register()).json.client_id }, "invalid_grant"],
    [{ resource: "https://other.example/mcp" }, "invalid_target"],
    [{ grant_type: "password" }, "unsupported_grant_type"],
  ] as const) {
    const { status, json } = await redeem(code, fields);
    assert.deepEqual([status, json.error], [400, error], JSON.stringify(fields));
  }
  const all = await Promise.all(Array.from({ length: 20 }, () => redeem(code)));
  const winners = all.filter(({ status }) => status === 200);
  assert.equal(winners.length, 1);
  assert.equal(await statusWith(worker, winners[0].json.access_token), 200);
});

test("only an access token is a bearer, and no token of ours goes upstream", async () => {
  const { refresh_token, code, access_token, visitor } = await connect(worker);
  fetched.length = 0;
  for (const token of [refresh_token, code, `${access_token}x`])
    assert.equal(await statusWith(worker, token), 401);
  assert.equal((await (await visitor.authorize()).submit({ api_token: access_token })).status, 403);
  assert.deepEqual(fetched, []);
});

describe("abuse", () => {
  /** Repeats a request until it gets a 429, and returns how many passed. */
  async function untilLimited(
    attempt: () => Promise<{ status: number; headers: Headers }>,
  ): Promise<number> {
    for (let count = 0; count < 100; count++) {
      const { status, headers } = await attempt();
      if (status === 429) return (assert.ok(Number(headers.get("retry-after")) > 0), count);
    }
    return assert.fail("it was never limited");
  }

  test("an address can register, fetch documents and guess only so fast", async () => {
    const visitor = new Visitor(worker);
    const flow = await visitor.authorize();
    assert.equal(await untilLimited(() => flow.submit({ access_key: "a-guess" })), 20);
    assert.equal((await flow.submit()).status, 429, "a right guess looks the same");
    let serial = 0;
    assert.equal(
      await untilLimited(
        async () =>
          (await visitor.authorize({ client_id: `https://client.example.com/${serial++}` })).page,
      ),
      30,
    );
    assert.equal(await untilLimited(() => visitor.register()), 59);
  });

  test("guesses that arrive together are limited too, and one right key many times is not", async () => {
    const statuses = (address: string, token: (index: number) => string) =>
      Promise.all(
        Array.from({ length: 60 }, (_, index) =>
          statusWith(worker, token(index), { "cf-connecting-ip": address }),
        ),
      );
    const guessed = await statuses("203.0.113.7", (index) => `guess-${index}`);
    assert.equal(guessed.filter((status) => status !== 429).length, 20);
    assert.deepEqual(new Set(await statuses("203.0.113.8", () => KEY)), new Set([200]));
  });

  test("the hourly budget of registrations outlasts a restart, and one address gets half", async (t) => {
    const own = await TestWorker.start(
      `[limits]\nsign_ins_per_hour = 6\n${cloudflareSource("http://127.0.0.1:9")}`,
    );
    t.after(() => own.stop());
    const visitors = [1, 2, 3].map(() => new Visitor(own));
    const counts = [];
    for (const visitor of visitors) counts.push(await untilLimited(() => visitor.register()));
    assert.deepEqual(counts, [3, 3, 0]);
    await own.served.restart();
    const again = new Visitor(
      new TestWorker({ ...own.served, url: await own.served.miniflare.ready }),
    );
    assert.equal((await again.register()).status, 429);
  });

  test("guessing at /mcp does not lock out those who share the address", async () => {
    const headers = { "cf-connecting-ip": "203.0.113.9" };
    const { access_token } = await connect(worker);
    assert.equal(await statusWith(worker, KEY, headers), 200);
    assert.equal(
      await untilLimited(() => worker.post("{}", { ...headers, authorization: `Bearer ${KEY}x` })),
      20,
    );
    assert.deepEqual(
      [await statusWith(worker, KEY, headers), await statusWith(worker, access_token, headers)],
      [200, 200],
    );
  });
});
