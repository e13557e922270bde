// Serves the Worker on loopback.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startDemo } from "../../demo/start.ts";
import {
  type Needs,
  buildSite,
  checkConfig,
  fromUsersFolder,
  printProgress,
  temporaryFolder,
} from "../lib/build.ts";
import { readOptions, wholeNumber } from "../lib/options.ts";
import { ROOT, UserError, reportFailure } from "../lib/process.js";
import { type Secrets, accessKeyIn, availableSecrets, newKey } from "../lib/secrets.ts";
import { serve } from "../lib/serve.ts";

/** Only the secrets that the configuration needs reach the Worker. */
function secretsFor(needs: Needs, available: Secrets, state: string): Record<string, string> {
  const secrets: Record<string, string> = {};
  for (const name of needs.named) {
    const value = available[name];
    if (value) secrets[name] = value;
    else
      console.error(
        `warning: what needs the secret ${name} will fail until it is in the environment or .dev.vars`,
      );
  }
  for (const name of needs.generated) {
    const path = join(state, name);
    mkdirSync(state, { recursive: true });
    if (!existsSync(path)) writeFileSync(path, newKey(), { mode: 0o600 });
    secrets[name] = available[name] ?? readFileSync(path, "utf8");
  }
  return secrets;
}

/** Sign-ins belong to an origin, so they are kept for each configuration and port. */
function stateFolder(config: string, port: number): string | undefined {
  const name = `${port}-${createHash("sha256").update(config).digest("hex").slice(0, 12)}`;
  return port === 0 ? undefined : join(ROOT, ".wrangler", "start", name);
}

/** Writes a configuration with one source, named `api`, and returns its path. */
function configFor(openapi: string, folder: string): string {
  const location = /^https?:\/\//i.test(openapi) ? openapi : fromUsersFolder(openapi);
  const path = join(folder, "codemode.toml");
  writeFileSync(path, `[sources.api]\nopenapi = ${JSON.stringify(location)}\n`);
  return path;
}

async function start(): Promise<void> {
  const values = readOptions("npm start -- [--config FILE | --openapi FILE_OR_URL] [--port N]", {
    openapi: { type: "string" },
    config: { type: "string" },
    port: { type: "string", default: "8790" },
  });
  const port = wholeNumber("port", values.port, 0, 65_535);
  const site = temporaryFolder();
  if (values.config !== undefined && values.openapi !== undefined) {
    throw new UserError("give --config or --openapi, not both");
  }
  const demo = (values.config ?? values.openapi) === undefined ? await startDemo(site) : undefined;
  const config =
    demo?.config ??
    (values.openapi === undefined
      ? fromUsersFolder(values.config!)
      : configFor(values.openapi, site));
  const available = { ...availableSecrets(config), ...demo?.secrets };
  const key = accessKeyIn(available) ?? newKey();
  const needs = await checkConfig(config);
  await buildSite(config, site, printProgress);
  const resourcePersistencePath = stateFolder(demo ? "demo" : (values.openapi ?? config), port);
  const secrets = secretsFor(needs, available, resourcePersistencePath ?? site);
  const { url } = await serve(
    site,
    { ...secrets, ACCESS_KEY: key },
    { port, resourcePersistencePath },
  );
  if (demo)
    console.log(
      "\nServing the DEMO API: made-up data in memory, not Cloudflare. For real sources, use --config or --openapi.",
    );
  if (needs.actsAsCaller)
    console.log(
      "\nThe key can search Cloudflare's API but not call it. For that, use a Cloudflare API token that `allow` admits.",
    );
  console.log(
    `\n  MCP URL:     ${new URL("/mcp", url)}\n  Bearer key:  ${key}\n  Playground:  ${new URL("/playground", url)}\n`,
  );
}

// An orderly exit stops workerd and removes the temporary folder.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
await start().catch(reportFailure);
