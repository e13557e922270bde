// `paginate` gives all of a list, or fails.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ApiError, ok, page } from "../demo/envelope.ts";
import { ZONE } from "./support/upstream.ts";
import { withMock } from "./support/worker.ts";

const { worker, upstream } = await withMock();

const ITEMS = Array.from({ length: 23 }, (_, id) => ({ id }));
const paginate = (more = "") => `cloudflare.paginate({ path: "/list", ${more} })`;
const numbered = (query: URLSearchParams) => {
  const number = Number(query.get("page") ?? 1);
  return { number, items: ITEMS.slice((number - 1) * 10, number * 10) };
};
const cursored = (query: URLSearchParams, name = "cursor") => {
  const start = Number(query.get(name)?.replace("a+/=", "") ?? 0);
  return {
    items: ITEMS.slice(start, start + 10),
    next: start + 10 < ITEMS.length ? `a+/=${start + 10}` : undefined,
  };
};

const STYLES: Record<string, (query: URLSearchParams) => Response> = {
  "pages with totals": (query) => page(ITEMS, query, 10),
  "pages with only a number": (query) =>
    ok(numbered(query).items, { page: numbered(query).number }),
  "pages whose total is the page's own length": (query) => {
    const { number, items } = numbered(query);
    return ok(items, { page: number, per_page: 10, total_count: items.length });
  },
  "pages in `result.items`": (query) =>
    ok({ items: numbered(query).items }, { page: numbered(query).number, per_page: 10 }),
  "a cursor that ends empty": (query) =>
    ok(cursored(query).items, { cursor: cursored(query).next ?? "" }),
  "a cursor with an empty first page": (query) =>
    query.has("cursor")
      ? ok(cursored(query).items, { cursor: cursored(query).next })
      : ok([], { cursor: "0" }),
  "`cursors.after`": (query) =>
    ok(cursored(query).items, { cursors: { before: "x", after: cursored(query).next } }),
  "a page token": (query) =>
    ok(cursored(query, "page_token").items, {
      next_page_token: cursored(query, "page_token").next,
    }),
  "a cursor in camel case": (query) =>
    ok({
      vectors: cursored(query).items,
      isTruncated: !!cursored(query).next,
      nextCursor: cursored(query).next,
    }),
  "one page": () => ok(ITEMS),
  "one page that ignores its number": () => ok(ITEMS, { page: 1, per_page: 100, count: 23 }),
};

for (const [name, respond] of Object.entries(STYLES)) {
  test(`follows ${name}`, async () => {
    upstream.on("/list", (_, query) => respond(query));
    assert.deepEqual(await worker.value("execute", paginate("query: { kind: 'a b' }")), ITEMS);
    assert.ok(upstream.received.every(({ path }) => path.includes("kind=a%20b")));
    assert.deepEqual(await worker.value("execute", paginate("limit: 12")), ITEMS.slice(0, 12));
  });
}

test("follows pages that only the description or the program tells of", async () => {
  const path = `/zones/${ZONE}/dns_records`;
  for (const [route, code] of [
    [path, `cloudflare.paginate({ path: "${path}" })`],
    ["/list", paginate("query: { page: 1 }")],
    ["/list", paginate("query: { per_page: 10 }")],
  ]) {
    upstream.on(route, (_, query) => ok(numbered(query).items));
    assert.deepEqual(await worker.value("execute", code), ITEMS);
  }
});

test("asks for the largest pages that the description allows, and no more pages than it needs", async () => {
  const records = (more: string) =>
    worker.value(
      "execute",
      `(await cloudflare.paginate({ path: "/zones/${ZONE}/dns_records", ${more} })).length`,
    );
  assert.deepEqual([await records(""), await records("limit: 5")], [120, 5]);
  assert.deepEqual(
    upstream.received.map(({ path }) => path.split("?")[1]),
    ["per_page=50", "per_page=50&page=2", "per_page=50&page=3", "per_page=5"],
  );
});

test("never returns part of a list as if it were all", async () => {
  const cases: [(query: URLSearchParams) => Response, RegExp][] = [
    [() => ok([1], { cursor: "same" }), /repeats its cursor/],
    [() => ok([1], { page: 1, total_count: 5 }), /same page/],
    [() => ok([1], { has_more: true }), /does not know/],
    [() => ok([1], { total_count: 2 }), /does not know/],
    [() => ok([1], { page: 1, total_pages: 90 }), /89 more pages. Limit of 45/],
    [
      () => Response.json([1], { headers: { link: '<https://other.example/a>; rel="next"' } }),
      /outside the source's base URL/,
    ],
    [() => ok({ id: "zone", name_servers: ["a"] }), /not a list/],
    [
      (query) =>
        query.has("page") ? new ApiError(500, 1, "Broken").toResponse() : page(ITEMS, query),
      /Broken/,
    ],
    [(query) => ok([query.get("page")], { page: 1 }), /Limit of 45 upstream calls/],
    [
      (query) => ok([query.get("page") + "x".repeat(1e6)], { page: 1 }),
      /after 8 items.*`reply_bytes`/,
    ],
  ];
  for (const [respond, message] of cases) {
    upstream.on("/list", (_, query) => respond(query));
    await worker.failure("execute", paginate(), message);
  }
  await worker.failure("execute", paginate("maxPages: 2"), /no option `maxPages`/);
});

test("says so if the list ends below the API's own total", async () => {
  upstream.on("/list", (_, query) => ok(query.has("page") ? [] : [1], { page: 1, total_count: 2 }));
  assert.match(
    (await worker.call("execute", paginate())).notes,
    /ended after 1 items, although the API counts 2/,
  );
  assert.equal(
    await worker.value(
      "execute",
      "let n = 0; for await (const zone of cloudflare.paginate({ path: '/zones' })) n++; n",
    ),
    2,
  );
});

test("several large lists at once all arrive", async () => {
  upstream.on("/list", (_, query) =>
    page(
      Array.from({ length: 3 }, (_item, id) => id + "x".repeat(6e5)),
      query,
      1,
    ),
  );
  const code = `(await Promise.all([1, 2, 3, 4].map(() => ${paginate()}.then((list) => list.length))))`;
  assert.deepEqual(await worker.value("execute", code), [3, 3, 3, 3]);
});
