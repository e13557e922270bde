// What `request` sends, and what it makes of the reply.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { DEMO_ACCOUNT } from "../demo/api.ts";
import { ApiError, ok } from "../demo/envelope.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import { OPERATOR_TOKEN, withMock } from "./support/worker.ts";

const { worker, upstream } = await withMock();
const elsewhere = await startUpstream({});
after(() => elsewhere.stop());

const request = (options: string) => `await cloudflare.request({ ${options} })`;
const redirect = (status: number, location: string) =>
  new Response(null, { status, headers: { location } });

/** What the API received for these options. */
async function sent(options: string) {
  upstream.on("/sink", () => ok(null));
  await worker.value("execute", request(`path: "/sink", ${options}`));
  const { path, headers, body } = upstream.received.at(-1)!;
  return { path, headers, body, type: headers.get("content-type") };
}

test("requests overlap, six at a time", async () => {
  let [open, most] = [0, 0];
  const six = Promise.withResolvers<void>();
  upstream.on("/slow", async () => {
    most = Math.max(most, ++open);
    if (open === 6) setTimeout(six.resolve, 50);
    await six.promise;
    return (open--, ok(1));
  });
  assert.equal(
    await worker.value(
      "execute",
      "(await Promise.all(Array.from({ length: 14 }, () => cloudflare.request({ path: '/slow' })))).length",
    ),
    14,
  );
  assert.equal(most, 6);
});

test("headers and queries go out as given", async () => {
  const { path, headers } =
    await sent(`headers: { "cf-r2-jurisdiction": "eu", "X-N": 5, "x-none": undefined },
    query: { a: null, b: [1, "x y"], name: { exact: "é&" }, on: false, at: new Date(0), none: undefined }`);
  assert.equal(
    path,
    "/sink?b=1&b=x%20y&name.exact=%C3%A9%26&on=false&at=1970-01-01T00%3A00%3A00.000Z",
  );
  assert.deepEqual(
    ["cf-r2-jurisdiction", "x-n", "x-none"].map((name) => headers.get(name)),
    ["eu", "5", null],
  );
  const others = await sent(
    "query: new URLSearchParams({ a: 'b c' }), headers: new Headers({ A: 'b' })",
  );
  assert.deepEqual([others.path, others.headers.get("a")], ["/sink?a=b+c", "b"]);
});

test("each kind of body goes out exactly, with a type that fits", async () => {
  for (const [options, type, body] of [
    [
      "body: { a: 1, big: 2n ** 64n, set: new Set([1]) }",
      "application/json",
      '{"a":1,"big":18446744073709551616,"set":[1]}',
    ],
    ["body: false", "application/json", "false"],
    ["body: JSON.stringify({ a: 1 })", "application/json", '{"a":1}'],
    ["body: 'é'", "text/plain; charset=utf-8", "é"],
    ["body: 'a,b', contentType: 'text/csv', rawBody: true", "text/csv", "a,b"],
    [
      "body: Uint8Array.of(9, 0, 255, 128).subarray(1)",
      "application/octet-stream",
      Buffer.of(0, 255, 128),
    ],
    ["body: new Blob(['x'], { type: 'image/png' })", "image/png", "x"],
    ["body: new URLSearchParams({ a: '1 2' })", "application/x-www-form-urlencoded", "a=1+2"],
    [
      "body: { a: { b: [1] } }, contentType: 'application/x-www-form-urlencoded'",
      "application/x-www-form-urlencoded",
      "a%5Bb%5D%5B0%5D=1",
    ],
    [
      "body: [{ a: 1 }, 2], headers: { 'Content-Type': 'application/x-ndjson' }",
      "application/x-ndjson",
      '{"a":1}\n2\n',
    ],
  ] as const) {
    const received = await sent(`method: "put", ${options}`);
    assert.deepEqual([received.type, received.body], [type, Buffer.from(body)], options);
  }
});

test("a Worker script with bindings uploads with FormData, or as an object", async () => {
  const parts = `const metadata = { main_module: "w.js", bindings: [{ type: "plain_text", name: "A", text: "é" }] };
    const module = new File(["export default {}"], "w.js", { type: "application/javascript+module" });
    const form = new FormData(); form.append("metadata", JSON.stringify(metadata)); form.append("w.js", module);`;
  for (const body of [
    "body: form",
    "body: form, contentType: 'multipart/form-data'",
    "body: { metadata, 'w.js': module }",
  ]) {
    const { result } = await worker.value(
      "execute",
      `${parts} ${request(`method: "PUT", path: \`/accounts/\${accountId}/workers/scripts/w\`, ${body}`)}`,
    );
    assert.deepEqual(result, {
      id: "w",
      size: 17,
      bindings: [{ type: "plain_text", name: "A", text: "é" }],
    });
  }
  const { type, body } = await sent(
    `method: "POST", body: (() => { const f = new FormData(); f.append('a"\\r\\nb', new Blob([Uint8Array.of(255, 13, 10)]), 'c".bin'); return f })()`,
  );
  const [[name, file]]: any = await new Response(body, {
    headers: { "content-type": type! },
  }).formData();
  assert.deepEqual(
    [name, file.name, [...(await file.bytes())]],
    ['a"\r\nb', 'c".bin', [255, 13, 10]],
  );
});

test("a request that cannot be what was meant is refused before it is sent", async () => {
  for (const [options, message] of [
    [
      "path: '/zones', responseType: 'bytes'",
      /no option `responseType`. The options are method, path, query, headers, body, contentType, rawBody/,
    ],
    ["path: '/zones/{zone_id}/dns_records'", /placeholder \{zone_id\}/],
    ["path: `/zones/${undefined}/dns_records`", /"undefined"/],
    ["path: `/zones/${{}}`", /\[object Object\]/],
    ["path: `/zones/${''}/dns_records`", /empty segment/],
    ["method: 'DELETE', path: '/values/a#b'", /encodeURIComponent/],
    ["method: 'DELETE', path: `/zones/a/dns_records/${''}`", /ends in \/.*Is a variable empty/],
    ["method: 'POST', path: '/graphql', query: '{ a }'", /`body: \{query, variables\}`/],
    ["method: 'FETCH', path: '/zones'", /`method` must be one of/],
    ["method: 'GET'", /`path` is missing/],
    ["path: '/zones', body: {}", /needs a `method`/],
    ["method: 'GET', path: '/zones', body: {}", /GET cannot have a `body`/],
    ["path: '/zones', query: { page: NaN }", /`page` is NaN/],
    ["method: 'POST', path: '/a', body: { id: Promise.resolve(1) }", /`await` missing/],
    ["method: 'POST', path: '/a', body: { a: { file: new Uint8Array(1) } }", /`file` is binary/],
    [
      "method: 'POST', path: '/a', body: {}, contentType: 'text/csv'",
      /cannot be sent as text\/csv/,
    ],
    ["method: 'POST', path: '/a', rawBody: 'text'", /goes in `body`/],
    ["path: '/zones', headers: { 'x-a': 'b\\r\\nc: d' }", /line break/],
    [
      "path: '/zones', headers: { Authorization: 'Bearer mine' }",
      /cannot set the authorization header/,
    ],
  ] as const) {
    await worker.failure("execute", request(options), message);
  }
  await worker.failure("execute", "cloudflare.request('/zones')", /takes one object/);
  assert.deepEqual(upstream.received, []);
});

test("no path or header carries the credential outside the base URL", async () => {
  const host = new URL(elsewhere.origin).host;
  for (const path of [
    `${elsewhere.origin}/a`,
    `//${host}/a`,
    `@${host}`,
    "/../../a",
    "/%2e%2E/a",
    "/..%2f..%2fa",
    "/a\\..\\..",
    "/.\t./a",
    `${upstream.origin}/client/v4x`,
  ]) {
    await worker.failure("execute", request(`path: ${JSON.stringify(path)}`), /Not sent/);
  }
  await worker.failure(
    "execute",
    request(`path: "/zones", headers: { Host: "${host}" }`),
    /cannot set the Host header/,
  );
  assert.deepEqual([upstream.received, elsewhere.received], [[], []]);
});

test("a redirect is followed with the credential only under the base URL", async () => {
  upstream.on("/inside", () => redirect(302, "/client/v4/user"));
  assert.equal(
    (await worker.value("execute", request("path: '/inside'"))).result.email,
    "demo@example.com",
  );

  upstream.on("/away", () => redirect(307, `${elsewhere.origin}/there`));
  elsewhere.on("/there", () => redirect(302, `${upstream.origin}/client/v4/back`));
  upstream.on("/back", () => redirect(302, "/beside"));
  upstream.on("/beside", () => new Response("done"));
  assert.equal(
    (await worker.value("execute", request("path: '/away', headers: { 'x-mine': 'a' }"))).result,
    "done",
  );
  for (const { headers } of [...elsewhere.received, ...upstream.received.slice(-2)]) {
    assert.deepEqual([headers.get("authorization"), headers.get("x-mine")], [null, null]);
  }
  await worker.failure(
    "execute",
    request("method: 'POST', path: '/away', body: {}"),
    /307.*not followed/,
  );
  await worker.failure(
    "execute",
    request("method: 'DELETE', path: '/inside'"),
    /302.*not followed/,
  );
  assert.equal(elsewhere.received.length, 1);
});

test("a credential that the API echoes does not enter the sandbox", async () => {
  upstream.on("/echo", ({ headers }) =>
    Response.json(
      { seen: headers.get("authorization") },
      { headers: { "x-seen": headers.get("authorization")!, "set-cookie": "session=1" } },
    ),
  );
  const { text, notes } = await worker.call("execute", request("path: '/echo'"));
  assert.deepEqual(
    [text.includes(OPERATOR_TOKEN), text.includes("session"), JSON.parse(text).result],
    [false, false, { seen: "Bearer REDACTED" }],
  );
  assert.match(notes, /replaced with REDACTED/);
});

test("an upload JWT is sent alone, on its own routes alone", async () => {
  for (const path of [
    "/pages/assets/upload",
    `/accounts/${DEMO_ACCOUNT.id}/workers/assets/upload`,
  ]) {
    upstream.reset();
    upstream.on(path, () => ok(null));
    await worker.failure(
      "execute",
      request(`method: "POST", path: "${path}"`),
      /takes an upload JWT/,
    );
    await worker.value(
      "execute",
      request(`method: "POST", path: "${path}", headers: { Authorization: "Bearer jwt" }`),
    );
    assert.deepEqual(
      upstream.received.map(({ headers }) => headers.get("authorization")),
      ["Bearer jwt"],
    );
  }
});

test("a reply is decoded by its type", async () => {
  const reply = (body: BodyInit | null, type: string, status = 200) =>
    new Response(body, { status, headers: { "content-type": type } });
  const bytes = (...values: number[]) => ({ bytes: values });
  for (const [response, expected] of [
    [ok({ a: 1 }), { a: 1 }],
    [
      reply('\ufeff {"Resources": []}\n', "application/scim+json; charset=utf-8"),
      { Resources: [] },
    ],
    [Response.json({ success: false, mine: 1 }), { success: false, mine: 1 }],
    [
      Response.json({ success: true, errors: [], tasks: [1] }),
      { success: true, errors: [], tasks: [1] },
    ],
    [Response.json({ success: true, errors: [] }), null],
    [reply("{broken", "application/json"), "{broken"],
    [reply("é", "text/plain"), "é"],
    [reply(Uint8Array.of(233), "text/plain"), bytes(233)],
    [reply(Uint8Array.of(137, 80, 0), "image/png"), bytes(137, 80, 0)],
    [reply("", "application/octet-stream"), bytes()],
    [reply(null, "text/plain", 204), null],
  ] as const) {
    upstream.on("/reply", () => response);
    const code = `const { result } = ${request("path: '/reply'")}; [result instanceof Uint8Array ? { bytes: [...result] } : result]`;
    assert.deepEqual(await worker.value("execute", code), [expected]);
  }
  const { headers, ...zones } = await worker.value(
    "execute",
    request("path: '/zones', query: { name: 'none' }"),
  );
  assert.equal(headers["content-type"], "application/json");
  assert.deepEqual(Object.keys(zones), [
    "success",
    "status",
    "errors",
    "messages",
    "result_info",
    "result",
  ]);
});

test("a reply also answers to the habits of `fetch`, and keeps 64-bit integers exact", async () => {
  const value = `/accounts/${DEMO_ACCOUNT.id}/storage/kv/namespaces/n/values/k`;
  upstream.on(
    value,
    () => new Response('{"a":"é"}', { headers: { "content-type": "application/octet-stream" } }),
  );
  const habits = `const r = ${request(`path: "${value}"`)}; [r.ok, r.headers.get("Content-Type"), JSON.parse(r.result).a]`;
  assert.deepEqual(await worker.value("execute", habits), [true, "application/octet-stream", "é"]);
  upstream.on(value, () => Response.json({ success: false, errors: [] }));
  assert.deepEqual((await worker.value("execute", request(`path: "${value}"`))).result, {
    success: false,
    errors: [],
  });

  upstream.on(
    "/ids",
    () =>
      new Response("[1234567890123456789, 1.5, 7]", {
        headers: { "content-type": "application/json" },
      }),
  );
  const { text } = await worker.call(
    "execute",
    `const { result } = ${request("path: '/ids'")}; [result, JSON.stringify(result), result[2] + 1]`,
  );
  assert.equal(text, '[[1234567890123456789,1.5,7],"[1234567890123456789,1.5,7]",8]');
});

test("GraphQL has `data` as its result, and keeps partial errors", async () => {
  const query = (path: string, text: string) =>
    request(`method: "POST", path: "${path}", body: { query: "${text}" }`);
  for (const path of ["/graphql", "/client/v4/graphql"]) {
    const { text, notes } = await worker.call("execute", query(path, "{ httpRequests1dGroups }"));
    assert.deepEqual(
      [JSON.parse(text).result.viewer.zones.length, JSON.parse(text).errors, notes],
      [1, [], ""],
    );
  }
  const partial = await worker.call(
    "execute",
    query("/graphql", "{ httpRequests1dGroups firewallEventsAdaptive }"),
  );
  const { success, result, errors } = JSON.parse(partial.text);
  assert.deepEqual(
    [success, result.viewer.zones.length, errors[0].path.at(-1)],
    [false, 1, "firewallEventsAdaptive"],
  );
  assert.match(partial.notes, /incomplete/);
  await worker.failure("execute", query("/graphql", "{ other }"), /only the httpRequests1dGroups/);
});

test("an error carries the status, the request and the API's details", async () => {
  const path = `/zones/${ZONE}/rulesets/phases/http_ratelimit/entrypoint`;
  const caught = await worker.value(
    "execute",
    `try { ${request(`path: "${path}"`)} } catch (e) { return [e instanceof Error, e.status, e.method, e.path, e.errors[0].code, e.message] }`,
  );
  assert.deepEqual(caught, [
    true,
    404,
    "GET",
    path,
    10003,
    `GET ${path} failed with 404 Not Found: Entry point ruleset not found (code 10003).`,
  ]);
  upstream.on("/quiet", () => new ApiError(200, 5, "Not really").toResponse());
  await worker.failure("execute", request("path: '/quiet'"), /Not really \(code 5\)/);
  upstream.on("/page", () => new Response("<h1>Bad\n gateway</h1>", { status: 502 }));
  await worker.failure("execute", request("path: '/page'"), /502 Bad Gateway: <h1>Bad gateway/);
});

test("an error names the permission that is needed, or the nearest real route", async () => {
  upstream.on(`/zones/${ZONE}/dns_records`, () =>
    new ApiError(403, 10000, "Authentication error").toResponse(),
  );
  await worker.failure(
    "execute",
    request(`method: "POST", path: "/zones/${ZONE}/dns_records"`),
    /needs the permission DNS Write/,
  );
  for (const wrong of ["dns/records", "dns-records", "dnsrecord"]) {
    await worker.failure(
      "execute",
      request(`path: "/zones/${ZONE}/${wrong}"`),
      /nearest is GET \/zones\/\{zone_id\}\/dns_records$/m,
    );
  }
  await worker.failure(
    "execute",
    request("path: `/accounts/${accountId}/kv/namespaces`"),
    /nearest is GET \S+storage\/kv\/namespaces$/m,
  );
});

test("a 429 is retried as Retry-After says, while there is time", async () => {
  const times: number[] = [];
  upstream.on("/limited", () =>
    times.push(Date.now()) === 1
      ? new Response("", { status: 429, headers: { "retry-after": "1" } })
      : ok(1),
  );
  assert.equal(
    (await worker.value("execute", request("method: 'POST', path: '/limited'"))).result,
    1,
  );
  assert.ok(times.length === 2 && times[1] - times[0] >= 990);
});

test("an empty list that may mean a missing permission gets a notice", async () => {
  upstream.on("/zones", () => ok([]));
  assert.match(
    (await worker.call("execute", request("path: '/zones'"))).notes,
    /lacks the permission/,
  );
});
