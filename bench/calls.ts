// Times each kind of call over loopback HTTP, as a multiple of the cheapest round trip in the same run.
import { DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { CLOUDFLARE, NEEDS_SPECS, readCases } from "../tests/support/inputs.ts";
import { connect } from "../tests/support/oauth.ts";
import { startUpstream } from "../tests/support/upstream.ts";
import {
  OPERATOR_TOKEN,
  TestWorker,
  UNTHROTTLED,
  cloudflareSource,
} from "../tests/support/worker.ts";
import { toolCaller } from "./client.ts";
import { only } from "./options.ts";
import { printTable, time } from "./timing.ts";

if (NEEDS_SPECS.skip)
  console.log(`Using the demo's description: the full benchmark ${NEEDS_SPECS.skip}`);

const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER });
const rows = Array.from({ length: 27_000 }, (_, index) => ({
  id: `r${index}`,
  type: ["A", "MX"][index % 2],
  name: `host${index}.example.com`,
  comment: "x".repeat(100),
  ttl: index % 3600,
}));
const large = JSON.stringify({ success: true, errors: [], result: rows });
upstream.on(
  "/large",
  () => new Response(large, { headers: { "content-type": "application/json" } }),
);
const worker = await TestWorker.start(
  UNTHROTTLED +
    cloudflareSource(upstream.origin, undefined, NEEDS_SPECS.skip ? DEMO_DESCRIPTION : CLOUDFLARE),
);
const { access_token } = await connect(worker);
const client = toolCaller(worker.mcp);

const programs = [...readCases("workloads"), ...readCases("more-workloads")].filter(
  ({ name, tool }) =>
    name === "trivial" || (name.match(only) && (tool === "execute" || !NEEDS_SPECS.skip)),
);
const workloads = [
  { name: "/health", run: client.health },
  { name: "tools/list", run: client.list },
  {
    name: "trivial, with OAuth",
    run: () => client.call("execute", "async () => {\n  return 1;\n}", access_token),
  },
  ...programs.map(({ name, tool, code }) => ({ name, run: () => client.call(tool, code) })),
];

const times = await time(
  workloads.map(
    ({ run }) =>
      () => ((upstream.received.length = 0), run()),
  ),
);
const medianOf = (wanted: string): number =>
  times[workloads.findIndex(({ name }) => name === wanted)].median;
printTable(
  ["Workload", "Median ms", "p99 ms", "× `/health`", "× `trivial`"],
  times.map(({ median, p99 }, index) => [
    `\`${workloads[index].name}\``,
    median,
    p99,
    median / medianOf("/health"),
    median / medianOf("trivial"),
  ]),
);
await worker.stop();
upstream.stop();
