// The encodings and the kinds of pages that APIs other than Cloudflare's have.
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { startUpstream } from "./support/upstream.ts";
import { TestWorker, descriptionFile, source } from "./support/worker.ts";

const upstream = await startUpstream({});
const ITEMS = Array.from({ length: 23 }, (_, index) => ({ id: `i${index}` }));
const from = (start: number) => ({
  items: ITEMS.slice(start, start + 10),
  next: start + 10 < ITEMS.length ? start + 10 : undefined,
});
const number = (query: URLSearchParams, name: string, absent = 0) =>
  Number(query.get(name) ?? absent);

/** Each with the query parameters that its description has. */
const PAGES: Record<string, [string[], (query: URLSearchParams) => Response]> = {
  link: [
    [],
    (query) => {
      const { items, next } = from(number(query, "at"));
      const links = [
        '</v1/link?at=0>; rel="first"',
        ...(next ? [`<${upstream.origin}/v1/link?at=${next}>; rel="next"`] : []),
      ];
      return Response.json(items, { headers: { link: links.join(", ") } });
    },
  ],
  stripe: [
    ["limit", "starting_after", "ending_before"],
    (query) => {
      const { items, next } = from(
        ITEMS.findIndex(({ id }) => id === query.get("starting_after")) + 1,
      );
      return Response.json({ object: "list", url: "/v1/stripe", data: items, has_more: !!next });
    },
  ],
  slack: [
    ["limit", "cursor"],
    (query) => {
      const { items, next } = from(number(query, "cursor"));
      return Response.json({
        ok: true,
        channels: items,
        response_metadata: { next_cursor: `${next ?? ""}` },
      });
    },
  ],
  kubernetes: [
    ["limit", "continue"],
    (query) => {
      const { items, next } = from(number(query, "continue"));
      return Response.json({
        kind: "PodList",
        metadata: { resourceVersion: "7", continue: next && `${next}` },
        items,
      });
    },
  ],
  twilio: [
    ["PageSize", "Page", "PageToken"],
    (query) => {
      const [page, { items, next }] = [number(query, "Page"), from(number(query, "PageToken"))];
      const next_page_uri = next ? `/v1/twilio?Page=${page + 1}&PageToken=${next}` : null;
      return Response.json({
        messages: items,
        page,
        page_size: 10,
        uri: "/v1/twilio",
        next_page_uri,
      });
    },
  ],
  digitalocean: [
    ["per_page", "page"],
    (query) => {
      const page = number(query, "page", 1);
      const { items, next } = from((page - 1) * 10);
      const pages = next
        ? { next: `https://api.example.com/v1/digitalocean?page=${page + 1}` }
        : {};
      return Response.json({ droplets: items, links: { pages }, meta: { total: ITEMS.length } });
    },
  ],
};

const parameter = (name: string, type = "string", more = {}) => ({
  name,
  in: "query",
  schema: { type },
  ...more,
});
const deep = { style: "deepObject", explode: true };
const description = descriptionFile({
  servers: [{ url: `${upstream.origin}/v1` }],
  paths: {
    ...Object.fromEntries(
      Object.entries(PAGES).map(([name, [names]]) => [
        `/${name}`,
        { get: { parameters: names.map((one) => parameter(one)) } },
      ]),
    ),
    "/styles": {
      get: {
        parameters: [
          parameter("plain", "array"),
          parameter("commas", "array", { explode: false }),
          parameter("spaces", "array", { style: "spaceDelimited" }),
          parameter("flat", "object"),
          parameter("deep", "object", deep),
          { name: "json", in: "query", content: { "application/json": {} } },
        ],
      },
      post: {
        requestBody: {
          content: { "application/x-www-form-urlencoded": { encoding: { items: deep } } },
        },
      },
      put: { requestBody: { content: { "application/vnd.api+json": {} } } },
    },
  },
});
const worker = await TestWorker.start(source("api", description));
beforeEach(() => upstream.reset());
after(() => Promise.all([worker.stop(), upstream.stop()]));

for (const [name, [, respond]] of Object.entries(PAGES)) {
  test(`\`paginate\` follows the ${name} style`, async () => {
    upstream.on(`/v1/${name}`, (_, query) => respond(query));
    assert.deepEqual(await worker.value("execute", `api.paginate({ path: "/${name}" })`), ITEMS);
    assert.equal(upstream.received.length, 3);
  });
}

test("`paginate` says so where it cannot tell", async () => {
  upstream.on("/v1/link", () => Response.json({ rows: ITEMS, has_more: true }));
  await worker.failure(
    "execute",
    "api.paginate({ path: '/link' })",
    /pages in a way that `paginate` does not know/,
  );
  upstream.on("/v1/slack", (_, query) =>
    query.has("cursor")
      ? Response.json({ ok: false, error: "ratelimited" })
      : PAGES.slack[1](query),
  );
  await worker.failure("execute", "api.paginate({ path: '/slack' })", /ratelimited/);
});

test("a failure that comes with a 200, as Slack's do, is no completed write", async () => {
  upstream.on("/v1/slack", () => Response.json({ ok: false, error: "channel_not_found" }));
  const { notes } = await worker.failure(
    "execute",
    "api.request({ method: 'POST', path: '/slack' })",
    /channel_not_found/,
  );
  assert.doesNotMatch(notes, /Completed/);
});

test("a query and a body are encoded as the description says", async () => {
  await worker.call(
    "execute",
    `const path = "/styles";
    const query = { plain: [1, 2], commas: [1, "a,b"], spaces: [1, 2], flat: { x: 1 }, deep: { gte: 5 }, json: { a: [1] } };
    await Promise.allSettled([api.request({ path, query })]);
    await Promise.allSettled([api.request({ method: "POST", path, body: { items: [{ price: "p 1" }], note: "é" } })]);
    await api.request({ method: "PUT", path, body: { a: 1 } });`,
  );
  const [get, post, put] = upstream.received;
  assert.equal(
    decodeURI(get.path),
    '/v1/styles?plain=1&plain=2&commas=1,a%2Cb&spaces=1 2&x=1&deep[gte]=5&json={"a"%3A[1]}',
  );
  assert.deepEqual(
    [...new URLSearchParams(`${post.body}`)],
    [
      ["items[0][price]", "p 1"],
      ["note", "é"],
    ],
  );
  assert.deepEqual(
    [put.headers.get("content-type"), `${put.body}`],
    ["application/vnd.api+json", '{"a":1}'],
  );
});
