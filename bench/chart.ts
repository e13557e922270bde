// The times beside the peer's as an SVG: two dots for each workload, on a logarithmic scale.
import { rounded } from "./timing.ts";

const [LEFT, DECADE, TOP, ROW, DECADES] = [150, 150, 56, 22, 3.3];
const [OURS, PEER, LINE, TEXT] = ["#c2410c", "#57534e", "#dedad5", "#1c1917"];

export function drawChart(rows: { name: string; ours: number; peer: number }[]): string {
  const x = (milliseconds: number): number => Math.round(LEFT + DECADE * Math.log10(milliseconds));
  const [width, bottom] = [LEFT + DECADE * DECADES + 70, TOP + ROW * rows.length];
  const dot = (cx: number, cy: number, fill: string): string =>
    `<circle cx="${cx}" cy="${cy}" r="5" fill="${fill}"/>`;
  const label = (at: number, y: number, anchor: string, text: string): string =>
    `<text x="${at}" y="${y + 4}" text-anchor="${anchor}">${text}</text>`;
  const scale = [1, 10, 100, 1000].map(
    (tick) =>
      `<path d="M${x(tick)} ${TOP - 12}V${bottom - 8}" stroke="${LINE}"/>${label(x(tick), bottom + 4, "middle", `${rounded(tick)} ms`)}`,
  );
  const marks = rows.map(({ name, ours, peer }, index) => {
    const y = TOP + ROW * index;
    const link = `<path d="M${x(ours)} ${y}H${x(peer)}" stroke="${PEER}" stroke-opacity="0.35" stroke-width="2"/>`;
    return (
      label(LEFT - 16, y, "end", name) +
      link +
      dot(x(peer), y, PEER) +
      dot(x(ours), y, OURS) +
      label(width - 12, y, "end", `${rounded(peer / ours)}×`)
    );
  });
  const legend =
    dot(LEFT, 22, OURS) +
    label(LEFT + 12, 22, "start", "codemode-worker") +
    dot(LEFT + 150, 22, PEER) +
    label(LEFT + 162, 22, "start", "@cloudflare/codemode, the faster set-up");
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 24}" width="${width}" font-family="system-ui, sans-serif" font-size="13" fill="${TEXT}">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    legend,
    ...scale,
    ...marks,
    "</svg>\n",
  ].join("\n");
}
