// Times each kind of call over loopback HTTP, as a multiple of the cheapest round trip in the same run.
import { cpus } from "node:os";
import { DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { readOptions } from "../scripts/lib/options.ts";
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

const WARM_UP_MS = 1500;
const ROUNDS = 7;
const ROUND_MS = 250;

const values = readOptions("npm run bench -- [--only PATTERN]", {
  only: { type: "string", default: "" },
});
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
    name === "trivial" || (name.match(values.only) && (tool === "execute" || !NEEDS_SPECS.skip)),
);
const workloads = [
  { name: "/health", run: client.health },
  { name: "tools/list", run: client.list },
  {
    name: "trivial, with OAuth",
    run: () => client.call("execute", "async () => {\n  return 1;\n}", access_token),
  },
  ...programs.map(({ name, tool, code }) => ({ name, run: () => client.call(tool, code) })),
].map((workload) => ({ ...workload, times: [] as number[] }));

async function sample(run: () => Promise<void>, milliseconds: number): Promise<number[]> {
  const times = [];
  for (const end = performance.now() + milliseconds; performance.now() < end;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
    upstream.received.length = 0;
  }
  return times;
}

for (const { run } of workloads) await sample(run, WARM_UP_MS);
// In turns, so that a slow spell of the machine falls on all of them alike.
for (let round = 0; round < ROUNDS; round++) {
  for (const { run, times } of workloads) times.push(...(await sample(run, ROUND_MS)));
}

const quantile = (times: number[], share: number): number =>
  times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];
const medianOf = (wanted: string): number =>
  quantile(workloads.find(({ name }) => name === wanted)!.times, 0.5);
console.log(`${cpus().length} × ${cpus()[0].model}\n`);
console.log(
  "| Workload | Median ms | p99 ms | × `/health` | × `trivial` |\n|---|---:|---:|---:|---:|",
);
for (const { name, times } of workloads) {
  const median = medianOf(name);
  const cells = [
    median,
    quantile(times, 0.99),
    median / medianOf("/health"),
    median / medianOf("trivial"),
  ];
  console.log(
    `| \`${name}\` | ${cells.map((cell) => cell.toFixed(cell < 10 ? 2 : 0)).join(" | ")} |`,
  );
}
await worker.stop();
upstream.stop();
