// npm test -- [FILE...]
import { ensureChromium } from "../lib/browser.ts";
import { buildExample, buildWorker } from "../lib/build.ts";
import { reportFailure, run } from "../lib/process.js";

const files = process.argv.slice(2);
const offline = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

try {
  await buildWorker();
  process.env.CHROMIUM = await ensureChromium();
  if (files.length === 0 || files.some((file) => file.includes("functions"))) await buildExample();
  if (files.length === 0)
    await run("cargo", [
      "test",
      "--locked",
      "--workspace",
      "--exclude=codemode-worker",
      "--exclude=codemode-fuzz",
    ]);
  const patterns = files.length > 0 ? files : ["tests/*.test.ts"];
  await run(
    "node",
    [
      "--test",
      "--test-reporter=spec",
      "--test-concurrency=3",
      "--test-timeout=1800000",
      ...patterns,
    ],
    offline,
  );
} catch (error) {
  reportFailure(error);
}
