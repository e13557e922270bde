// What the benchmarks of calls share: the mock API, and our Worker in front of it with a signed-in client.
import { DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { CLOUDFLARE, NEEDS_SPECS } from "../tests/support/inputs.ts";
import { connect } from "../tests/support/oauth.ts";
import { startUpstream } from "../tests/support/upstream.ts";
import {
  OPERATOR_TOKEN,
  TestWorker,
  UNTHROTTLED,
  cloudflareSource,
} from "../tests/support/worker.ts";
import { clientOf } from "./client.ts";

export const DESCRIPTION = NEEDS_SPECS.skip ? DEMO_DESCRIPTION : CLOUDFLARE;

/** Two replies of about 5 MB: flat rows, and nested ones with more variety. */
const LARGE = {
  "/large": Array.from({ length: 27_000 }, (_, index) => ({
    id: `r${index}`,
    type: ["A", "MX"][index % 2],
    name: `host${index}.example.com`,
    comment: "x".repeat(100),
    ttl: index % 3600,
  })),
  "/events": Array.from({ length: 16_000 }, (_, index) => ({
    when: new Date(1.8e12 + index * 977).toISOString(),
    action: ["allow", "block", "log"][index % 3],
    client: {
      ip: `192.0.2.${index % 251}`,
      city: ["Köln", "Lyon", "東京"][index % 3],
      score: index / 7,
    },
    request: {
      path: `/shop/items/${index}?q="a"`,
      status: 200 + (index % 5) * 100,
      cached: index % 2 === 0,
      referrer: null,
    },
    rules: Array.from({ length: index % 4 }, (_unused, rule) => ({
      id: (index * 31 + rule).toString(16).padStart(32, "0"),
    })),
  })),
};

export async function startApi() {
  const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER });
  for (const [path, result] of Object.entries(LARGE)) {
    const body = Buffer.from(JSON.stringify({ success: true, errors: [], result }));
    upstream.on(
      path,
      () => new Response(body, { headers: { "content-type": "application/json" } }),
    );
  }
  // Its record of requests would only grow.
  setInterval(() => (upstream.received.length = 0), 100).unref();
  return upstream;
}

export async function startSignedIn(origin: string, description = DESCRIPTION) {
  const worker = await TestWorker.start(
    UNTHROTTLED + cloudflareSource(origin, undefined, description),
    {},
    { handleStructuredLogs() {} },
  );
  const grant = await connect(worker, { "access.cloudflare": "write" });
  return { worker, grant, client: clientOf(worker.mcp, grant.access_token) };
}
