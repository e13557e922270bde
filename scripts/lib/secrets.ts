// The secrets that this machine has for a configuration.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv } from "node:util";
import { ROOT, UserError } from "./process.js";

const MIN_KEY_CHARACTERS = 32;

export type Secrets = Record<string, string | undefined>;

export const newKey = (): string => randomBytes(24).toString("hex");

/** The environment comes first, then `.dev.vars` beside the configuration, then the checkout's. */
export function availableSecrets(config: string): Secrets {
  const files = [ROOT, dirname(config)]
    .map((folder) => join(folder, ".dev.vars"))
    .filter(existsSync);
  const fromFiles = files.map((file) => parseEnv(new TextDecoder().decode(readFileSync(file))));
  return Object.assign({}, ...fromFiles, process.env);
}

export function accessKeyIn(secrets: Secrets): string | undefined {
  const key = secrets.ACCESS_KEY?.trim() || undefined;
  if (key && key.length < MIN_KEY_CHARACTERS) {
    throw new UserError(`ACCESS_KEY must have at least ${MIN_KEY_CHARACTERS} characters`);
  }
  return key;
}
