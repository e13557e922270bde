// Programs to click, for the sources that are there. None of them writes.

/** @typedef {{ label: string, tool: "search" | "execute", lines: string[] }} Example */

/**
 * @param {import("./playground-client.js").Source[]} sources
 * @returns {Example[]}
 */
export function examplesFor(sources) {
  const cloudflare = sources.find(({ profile }) => profile === "cloudflare")?.name;
  const task = JSON.stringify(cloudflare ? "create dns record" : "list");
  const has = (/** @type {boolean} */ isApi) =>
    sources.some(({ kind }) => (kind === "openapi") === isApi);
  /** @type {(Example | false)[]} */
  const examples = [
    {
      label: "Find an operation",
      tool: "search",
      lines: [`return codemode.search(${task}, { limit: 5 });`],
    },
    {
      label: "Show its signature",
      tool: "search",
      lines: [`const [best] = codemode.search(${task});`, "return codemode.describe(best);"],
    },
    has(true) && {
      label: "Count operations by tag",
      tool: "search",
      lines: [
        "const counts = {};",
        "for (const item of Object.values(spec.paths)) {",
        "  for (const { tags } of Object.values(item)) {",
        '    const tag = tags?.[0] ?? "none";',
        "    counts[tag] = (counts[tag] ?? 0) + 1;",
        "  }",
        "}",
        "return counts;",
      ],
    },
    has(false) && {
      label: "List the tools",
      tool: "search",
      lines: ["return codemode.tools().map(({ source, name }) => `${source}: ${name}`);"],
    },
    cloudflare !== undefined && {
      label: "Count each zone’s records",
      tool: "execute",
      lines: [
        `const zones = await ${cloudflare}.paginate({ path: "/zones", limit: 5 });`,
        "console.log(`Looking at ${zones.length} zones`);",
        "return Promise.all(zones.map(async ({ id, name }) => {",
        "  const path = `/zones/${id}/dns_records`;",
        `  const { result_info } = await ${cloudflare}.request({ path });`,
        "  return { name, records: result_info.total_count };",
        "}));",
      ],
    },
    {
      label: "Log and compute",
      tool: "execute",
      lines: [
        "const squares: number[] = [1, 2, 3].map((n) => n * n);",
        'console.log("TypeScript runs too:", squares);',
        "return squares.reduce((sum, n) => sum + n);",
      ],
    },
  ];
  return examples.filter((example) => example !== false);
}
