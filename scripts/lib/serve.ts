// Serving a built site in Miniflare, with the bindings of `wrangler.toml`.
import { join } from "node:path";
import { Miniflare, type V4MiniflareOptions, convertV4MiniflareOptions } from "miniflare";
import { ROOT, UserError } from "./process.js";

/** A site's modules, the main one first. */
const MODULES = [
  { type: "ESModule", name: "entry.js" },
  { type: "ESModule", name: "bundle.js" },
  { type: "ESModule", name: "index.js" },
  { type: "CompiledWasm", name: "index_bg.wasm" },
  { type: "CompiledWasm", name: "engine.wasm" },
  { type: "Text", name: "manifest.txt" },
] as const;

export interface Served {
  url: URL;
  miniflare: Miniflare;
  /** Starts new isolates on the same storage and port, as a deployment does. */
  restart(changes?: { site?: string; secrets?: Record<string, string> }): Promise<void>;
}

export interface ServeOptions {
  /** 0 takes a free one. */
  port?: number;
  /** Where KV and the Durable Object keep their data. The default lasts until it stops. */
  resourcePersistencePath?: string;
  /** Another Worker's, in place of this one's. */
  wranglerConfig?: string;
  /** Takes what the Worker logs, which otherwise goes to the console. */
  handleStructuredLogs?: (log: { level: string; message: string }) => void;
  /** Answers the Worker's own requests. */
  outboundService?: (request: any) => Promise<any>;
}

async function optionsFor(
  site: string,
  secrets: Record<string, string>,
  { wranglerConfig = join(ROOT, "wrangler.toml"), ...more }: ServeOptions,
) {
  process.env.WRANGLER_SEND_METRICS ??= "false";
  const wrangler = await import("wrangler");
  const config = wrangler.unstable_readConfig({ config: wranglerConfig });
  const assets = { ...config.assets, directory: join(site, "assets") };
  const { workerOptions } = wrangler.unstable_getMiniflareWorkerOptions({ ...config, assets });
  const options: V4MiniflareOptions = {
    ...workerOptions,
    ...more,
    name: config.name,
    host: "127.0.0.1",
    // Otherwise Miniflare downloads a sample `request.cf`, which the Worker never reads.
    cf: false,
    // As in `wrangler dev`, /cdn-cgi/local/scheduled runs the cron trigger.
    unsafeTriggerHandlers: true,
    modulesRoot: site,
    modules: MODULES.map(({ type, name }) => ({ type, path: join(site, name) })),
    bindings: { ...config.vars, ...secrets },
  };
  return convertV4MiniflareOptions(options);
}

export async function serve(
  site: string,
  secrets: Record<string, string>,
  { port = 0, ...more }: ServeOptions = {},
): Promise<Served> {
  const miniflare = new Miniflare(await optionsFor(site, secrets, { port, ...more }));
  try {
    const url = await miniflare.ready;
    const health = await fetch(new URL("/health", url));
    if (!health.ok) throw new UserError(`the Worker is not healthy: ${await health.text()}`);
    const restart: Served["restart"] = async (changes) =>
      miniflare.setOptions(
        await optionsFor(
          changes?.site ?? site,
          { ...secrets, ...changes?.secrets },
          { port, ...more },
        ),
      );
    return { url, miniflare, restart };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    if (/address already in use|ERR_ADDRESS_IN_USE/i.test(`${error}`)) {
      throw new UserError(`port ${port} is in use. Choose another with --port`);
    }
    throw error;
  }
}
