// Serving a built site in Miniflare, with the bindings of `wrangler.toml`.
import { join } from "node:path";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { MODULES } from "./build.ts";
import { ROOT, UserError } from "./process.js";

export interface Served {
  url: URL;
  miniflare: Miniflare;
  /** Starts a new isolate on the same storage. */
  restart(): Promise<void>;
}

/** Port 0 takes a free one. */
export async function serve(
  site: string,
  secrets: Record<string, string>,
  port = 0,
): Promise<Served> {
  process.env.WRANGLER_SEND_METRICS ??= "false";
  const wrangler = await import("wrangler");
  const config = wrangler.unstable_readConfig({ config: join(ROOT, "wrangler.toml") });
  const assets = { ...config.assets, directory: join(site, "assets") };
  const { workerOptions } = wrangler.unstable_getMiniflareWorkerOptions({ ...config, assets });
  const options = convertV4MiniflareOptions({
    ...workerOptions,
    name: config.name,
    host: "127.0.0.1",
    port,
    // Otherwise Miniflare downloads a sample `request.cf`, which the Worker never reads.
    cf: false,
    modulesRoot: site,
    modules: MODULES.map(({ type, name }) => ({ type, path: join(site, name) })),
    bindings: { ...config.vars, ...secrets },
  });
  const miniflare = new Miniflare(options);
  try {
    const url = await miniflare.ready;
    const health = await fetch(new URL("/health", url));
    if (!health.ok) throw new UserError(`the Worker is not healthy: ${await health.text()}`);
    return { url, miniflare, restart: () => miniflare.setOptions(options) };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    if (/address already in use|ERR_ADDRESS_IN_USE/i.test(`${error}`)) {
      throw new UserError(`port ${port} is in use. Choose another with --port`);
    }
    throw error;
  }
}
