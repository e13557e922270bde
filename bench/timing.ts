// Timing several kinds of work in turns, so that a slow spell of the machine falls on all alike.
const WARM_UP_MS = 1500;
const ROUNDS = 7;
const ROUND_MS = 250;

export type Work = () => Promise<void>;

async function sample(run: Work, milliseconds: number): Promise<number[]> {
  const times = [];
  for (const end = performance.now() + milliseconds; performance.now() < end;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times;
}

/** In milliseconds. */
export async function time(works: Work[]): Promise<{ median: number; p99: number }[]> {
  const samples = works.map((): number[] => []);
  for (const run of works) await sample(run, WARM_UP_MS);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, run] of works.entries())
      samples[index].push(...(await sample(run, ROUND_MS)));
  }
  return samples.map((times) => {
    const quantile = (share: number): number =>
      times.toSorted((a, b) => a - b)[Math.floor(times.length * share)];
    return { median: quantile(0.5), p99: quantile(0.99) };
  });
}

export function printTable(head: string[], rows: [string, ...number[]][]): void {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  const body = rows.map(([name, ...cells]) =>
    line([name, ...cells.map((cell) => cell.toFixed(cell < 10 ? 2 : 0))]),
  );
  console.log(
    ["", line(head), line(head.map((_, index) => (index ? "---:" : "---"))), ...body, ""].join(
      "\n",
    ),
  );
}
