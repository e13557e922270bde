// Timing several kinds of work in turns, so that a slow spell of the machine falls on all alike.
import { setTimeout as sleep } from "node:timers/promises";

const WARM_UP_MS = 1500;
const ROUNDS = 7;
const ROUND_MS = 250;
/** So that one's garbage is not collected on the next one's time. */
const PAUSE_MS = 100;

export type Work = () => Promise<unknown>;

export interface Timing {
  median: number;
  /** With under a hundred samples, the slowest. */
  p99: number;
}

/** In milliseconds, as all times here are. */
export async function timeOnce(run: Work): Promise<number> {
  const start = performance.now();
  await run();
  return performance.now() - start;
}

async function sample(run: Work, milliseconds: number): Promise<number[]> {
  const times = [];
  for (const end = performance.now() + milliseconds; performance.now() < end;)
    times.push(await timeOnce(run));
  await sleep(PAUSE_MS);
  return times;
}

export function summarise(times: number[]): Timing {
  const sorted = times.toSorted((a, b) => a - b);
  return {
    median: sorted[Math.floor(times.length / 2)],
    p99: sorted[Math.floor(times.length * 0.99)],
  };
}

export async function time(works: Work[]): Promise<Timing[]> {
  const samples = works.map((): number[] => []);
  for (const run of works) await sample(run, WARM_UP_MS);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, run] of works.entries())
      samples[index].push(...(await sample(run, ROUND_MS)));
  }
  return samples.map(summarise);
}

export const rounded = (value: number): string =>
  value.toLocaleString("en", {
    maximumFractionDigits: Number.isInteger(value) || value >= 100 ? 0 : value < 10 ? 2 : 1,
  });

export function printTable(head: string[], rows: (string | number)[][]): void {
  if (rows.length === 0) return;
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  const body = rows.map((cells) =>
    line(cells.map((cell) => (typeof cell === "number" ? rounded(cell) : cell))),
  );
  console.log(
    ["", line(head), line(head.map((_, index) => (index ? "---:" : "---"))), ...body, ""].join(
      "\n",
    ),
  );
}
