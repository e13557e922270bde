// Each workload here and on the peer, in turn, after a check that all give the same answer.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { fromUsersFolder } from "../scripts/lib/build.ts";
import { readCases, readSpec } from "../tests/support/inputs.ts";
import { OPERATOR_TOKEN } from "../tests/support/worker.ts";
import { drawChart } from "./chart.ts";
import { clientOf } from "./client.ts";
import { startApi, startSignedIn } from "./fixture.ts";
import { chart, only } from "./options.ts";
import { asShipped, startPeer } from "./peer/start.ts";
import { printTable, summarise, time, timeOnce } from "./timing.ts";

/** The peer's time over ours, for each kind of workload. */
const TARGETS: Record<string, number> = {
  "one-schema": 100,
  "filter-paths": 100,
  "by-tag": 50,
  "by-parameter": 50,
  regex: 25,
  "body-text": 2,
  "full-text": 2,
  trivial: 3,
  "one-request": 3,
  compute: 0.5,
  "large-reply": 0.5,
};
const RESTARTS = 5;

/** The peer cuts a long result, and orders keys in its own way, so what is compared is a digest. */
const digestOf = (code: string): string => `async () => {
  const sorted = (_, value) => value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value;
  const json = JSON.stringify(await (${code})(), sorted);
  return [json.slice(0, 60), json.length, [...json].reduce((hash, c) => (hash * 31 + c.codePointAt(0)) | 0, 0)];
}`;

const api = await startApi();
const { worker, grant, client } = await startSignedIn(api.origin);
const peer = await startPeer(
  readSpec("cloudflare.json"),
  `${api.origin}/client/v4`,
  OPERATOR_TOKEN,
);
const [fastest, shipped] = [clientOf(peer.fastest), clientOf(peer.shipped)];
const runners = (tool: string, code: string) => [
  () => client.call(tool, code),
  () => fastest.call(tool, code),
  () => shipped.call(tool, asShipped(tool, code)),
];

const rows = [];
for (const { name, kind = name, tool, code } of [
  ...readCases("workloads"),
  ...readCases("other-workloads"),
]) {
  if (!only.test(name)) continue;
  const answers = [];
  for (const run of runners(tool, digestOf(code))) answers.push(JSON.parse(await run()));
  assert.deepEqual(answers.slice(1), [answers[0], answers[0]], `${name} has different answers`);
  const [ours, ...theirs] = await time(runners(tool, code));
  const best = Math.min(...theirs.map(({ median }) => median));
  rows.push({ name, kind, tool, code, ours, theirs, best, ratio: best / ours.median });
  console.error(`${name}: ${ours.median.toFixed(2)} ms, and the peer ${best.toFixed(1)}`);
}
await peer.stop();
printTable(
  [
    "Workload",
    "Ours ms",
    "p99",
    "Peer, fastest ms",
    "p99",
    "Peer, shipped ms",
    "p99",
    "Ratio",
    "Target",
  ],
  rows.map(({ name, kind, ours, theirs, ratio }) => [
    `\`${name}\``,
    ...[ours, ...theirs].flatMap(({ median, p99 }) => [median, p99]),
    ratio,
    `${TARGETS[kind]}${ratio < TARGETS[kind] ? ", missed" : ""}`,
  ]),
);
if (chart)
  writeFileSync(
    fromUsersFolder(chart),
    drawChart(rows.map(({ name, ours, best }) => ({ name, ours: ours.median, peer: best }))),
  );

const cold = [];
for (const { name, code, best } of rows.filter(
  (row) => row.tool === "search" && row.name === row.kind,
)) {
  const times = [];
  for (let round = 0; round < RESTARTS; round++) {
    await worker.served.restart();
    times.push(await timeOnce(() => clientOf(worker.mcp, grant.access_token).call("search", code)));
  }
  cold.push([`\`${name}\``, summarise(times).median, best, best / summarise(times).median]);
}
printTable(["First call on a new isolate", "Ours ms", "Peer, warm ms", "Ratio"], cold);
await worker.stop();
api.stop();
