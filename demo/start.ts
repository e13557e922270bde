// The demo that `npm start` serves: the stand-in API on loopback, and a configuration for it.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { DEMO_USER, demoApi } from "./api.ts";
import { listen, nodeHandler } from "./http.ts";

export const DEMO_DESCRIPTION = join(import.meta.dirname, "openapi.json");

export async function startDemo(
  folder: string,
): Promise<{ config: string; secrets: Record<string, string> }> {
  const token = randomBytes(20).toString("hex");
  const origin = await listen(createServer(nodeHandler(demoApi({ [token]: DEMO_USER }))));
  const config = join(folder, "codemode.toml");
  const lines = [
    "[sources.cloudflare]",
    `openapi = ${JSON.stringify(DEMO_DESCRIPTION)}`,
    `base_url = "${origin}/client/v4"`,
    'profile = "cloudflare"',
    'auth = { bearer = "DEMO_TOKEN" }',
  ];
  writeFileSync(config, lines.join("\n"));
  return { config, secrets: { DEMO_TOKEN: token } };
}
