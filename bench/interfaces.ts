// Every other interface, on a small input and a large one.
import { encode } from "gpt-tokenizer/encoding/o200k_base";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { NEEDS_SPECS, readCases, readSpec } from "../tests/support/inputs.ts";
import { manyTools, mcpSource, modern, serveMcp } from "../tests/support/mcp.ts";
import { connect } from "../tests/support/oauth.ts";
import { ZONE } from "../tests/support/upstream.ts";
import { TestWorker, UNTHROTTLED } from "../tests/support/worker.ts";
import { clientOf } from "./client.ts";
import { DESCRIPTION, startApi, startSignedIn } from "./fixture.ts";
import { only } from "./options.ts";
import { type Timing, type Work, printTable, summarise, time, timeOnce } from "./timing.ts";

const MODULE = "/.well-known/mcp/codemode.ts";
const TRIVIAL = "async () => 1";
const SAMPLES = 7;

type Rows = Record<string, Work>;
type Client = ReturnType<typeof clientOf>;

/** `small` and `large` have the same rows, but for those that need the large input. */
async function compare(head: string[], small: Rows, large: Rows): Promise<void> {
  const names = Object.keys(large).filter((row) => only.test(row));
  const works = names.flatMap((name) => [large[name], small[name]]).filter(Boolean);
  const times = await time(works);
  const timeOf = (work: Work): Timing | undefined => times[works.indexOf(work)];
  const rows = names.map((name) => {
    const { median, p99 } = timeOf(large[name])!;
    return [name, timeOf(small[name])?.median ?? "", median, p99];
  });
  printTable([...head, "p99"], rows);
}

/** For what cannot be repeated at will. `prepare` is not timed. */
async function medianOf(run: Work, prepare: Work = async () => {}): Promise<number> {
  const times = [];
  for (let round = 0; round < SAMPLES; round++) times.push((await prepare(), await timeOnce(run)));
  return summarise(times).median;
}

async function everyPage(client: Client): Promise<object[]> {
  const tools = [];
  for (
    let page = await client.rpc("tools/list", {}, "?codemode=false");
    ;
    page = await client.rpc("tools/list", { cursor: page.nextCursor }, "?codemode=false")
  ) {
    tools.push(...page.tools);
    if (!page.nextCursor) return tools;
  }
}

async function onApis(): Promise<void> {
  const api = await startApi();
  const [small, large] = [
    await startSignedIn(api.origin, DEMO_DESCRIPTION),
    await startSignedIn(api.origin),
  ];
  async function rowsFor({ worker, client }: typeof small, isLarge: boolean): Promise<Rows> {
    const listZones = /(\w+): \(input/.exec(
      `${await client.send(MODULE)}`.split("(GET /zones)")[1],
    )![1];
    const etag = (
      await fetch(new URL(MODULE, worker.mcp), {
        method: "HEAD",
        headers: { authorization: client.authorization },
      })
    ).headers.get("etag")!;
    const operator = clientOf(worker.mcp);
    const programs = [
      ...(isLarge
        ? readCases("workloads").filter(({ name }) => /^(one-schema|filter-paths)$/.test(name))
        : []),
      ...readCases("walkthrough"),
      ...readCases("more-workloads").filter(({ large: needsLarge }) => isLarge || !needsLarge),
    ];
    return {
      "`/health`": () => client.send("/health"),
      "The landing page": () => client.send("/"),
      "`tools/list`": () => client.rpc("tools/list"),
      "A trivial call": () => client.call("execute", TRIVIAL),
      "The same with `ACCESS_KEY`": () => operator.call("execute", TRIVIAL),
      ...Object.fromEntries(
        programs.map(({ name, tool, code }) => [
          `\`${name}\``,
          () => client.call(tool, code.replaceAll("ZONE", ZONE)),
        ]),
      ),
      "`/call`": () => client.send(`/call/${listZones}`, {}),
      "The module, 304": () => client.send(MODULE, undefined, { "if-none-match": etag }),
      "The module, cached": () => client.send(MODULE),
      "`codemode=false`, every page": () => everyPage(client),
    };
  }
  await compare(
    ["Warm", "Demo ms", "Cloudflare ms"],
    await rowsFor(small, false),
    await rowsFor(large, !NEEDS_SPECS.skip),
  );

  if (only.test("Once")) {
    const once: [string, (served: typeof small) => Promise<number>][] = [
      [
        "Registering, consent and the token: four requests",
        ({ worker }) => medianOf(() => connect(worker)),
      ],
      ["Refreshing a token", ({ grant }) => medianOf(() => grant.refresh())],
      // The origin is part of the text, so each new one is written anew.
      [
        "Writing the module",
        ({ worker }) =>
          medianOf(() =>
            clientOf(worker.mcp).send(MODULE, undefined, { host: `${Math.random()}.localhost` }),
          ),
      ],
      ["Starting workerd and the Worker", ({ worker }) => medianOf(() => worker.served.restart())],
      [
        "Then the first trivial call",
        ({ worker }) =>
          medianOf(
            () => clientOf(worker.mcp).call("execute", TRIVIAL),
            () => worker.served.restart(),
          ),
      ],
      [
        "Or the first module",
        ({ worker }) =>
          medianOf(
            () => clientOf(worker.mcp).send(MODULE),
            () => worker.served.restart(),
          ),
      ],
    ];
    const rows = [];
    for (const [name, measure] of once)
      rows.push([name, await measure(small), await measure(large)]);
    printTable(["Once", "Demo ms", "Cloudflare ms"], rows);
  }
  if (only.test("Tokens") && DESCRIPTION !== DEMO_DESCRIPTION) {
    const client = clientOf(large.worker.mcp);
    const texts = {
      "The description, as compact JSON": JSON.stringify(readSpec("cloudflare.json")),
      "The typed module": `${await client.send(MODULE)}`,
      "The tool list of `codemode=false`": JSON.stringify(await everyPage(client)),
      "The two tools": JSON.stringify(await client.rpc("tools/list")),
    };
    printTable(
      ["Cloudflare's API as", "Bytes", "Tokens"],
      Object.entries(texts).map(([name, text]) => [
        name,
        Buffer.byteLength(text),
        encode(text).length,
      ]),
    );
  }
  await Promise.all([small.worker.stop(), large.worker.stop(), api.stop()]);
}

async function onServers(): Promise<void> {
  const lists = Array.from({ length: 80 }, (_, index) => manyTools(index, 63));
  const server = await serveMcp(
    ({ url }, message) => (
      (server.seen.length = 0),
      modern(message, lists[Number(url.split("/").pop())])
    ),
  );
  async function portalOf(count: number) {
    const sources = lists
      .slice(0, count)
      .map((_, index) => mcpSource(`service${index}`, `${server.origin}/${index}`));
    const worker = await TestWorker.start(
      UNTHROTTLED + sources.join(""),
      {},
      { handleStructuredLogs() {} },
    );
    while ((await worker.call("search", "codemode.tools().length")).notes);
    const client = clientOf(worker.mcp);
    const rows: Rows = {
      "Portal: a trivial call": () => client.call("execute", TRIVIAL),
      "Portal: ranked search": () =>
        client.call("search", 'codemode.search("archive an old sprint of my team")'),
      "Portal: ranked search with a typo": () =>
        client.call("search", 'codemode.search("delete the relase notes")'),
      "Portal: `describe`": () =>
        client.call("search", 'codemode.describe("service0.get_invoice_1")'),
      "Portal: filtering `tools()`": () =>
        client.call(
          "search",
          'codemode.tools().filter((tool) => tool.name.includes("deal")).length',
        ),
      "Portal: a tool call": () => client.call("execute", 'service0.get_invoice_1({ id: "a" })'),
    };
    return { worker, rows };
  }
  const [one, many] = [await portalOf(1), await portalOf(80)];
  await compare(["Warm", "63 tools ms", "80 servers, 5,040 tools ms"], one.rows, many.rows);
  await Promise.all([one.worker.stop(), many.worker.stop(), server.stop()]);
}

await onApis();
await onServers();
