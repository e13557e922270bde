// The cases in this repository, and the real descriptions, which are too large to be in it.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { temporaryFolder } from "../../scripts/lib/build.ts";
import { ROOT } from "../../scripts/lib/process.js";

const SPECS = resolve(ROOT, process.env.CODEMODE_SPECS ?? "../shared/specs");

export const specPath = (name: string): string => join(SPECS, `${name}.gz`);
export const readSpec = (name: string): any =>
  JSON.parse(gunzipSync(readFileSync(specPath(name))).toString());

/** Unpacks an archive, and returns the folder that it holds. */
export function unpackSpec(name: string): string {
  const folder = temporaryFolder();
  execFileSync("tar", ["xzf", specPath(`${name}.tar`), "-C", folder]);
  return join(folder, name);
}

/** The large descriptions by the name of a source, each with its count of operations. */
export const realSources = (): Record<string, [path: string, operations: number]> => ({
  cloudflare: [CLOUDFLARE, 3239],
  cloudflare_2024: [specPath("cloudflare-2024.json"), 1535],
  stripe: [specPath("stripe.json"), 619],
  kubernetes: [specPath("kubernetes.json"), 1123],
  slack: [specPath("slack.json"), 174],
  openai: [specPath("openai.yaml"), 288],
  twilio: [specPath("twilio.yaml"), 197],
  digitalocean: [join(unpackSpec("digitalocean"), "DigitalOcean-public.v2.yaml"), 659],
});

export const CLOUDFLARE = specPath("cloudflare.json");

/** Test options that say so when the real descriptions are not there. */
export const NEEDS_SPECS = {
  skip: existsSync(CLOUDFLARE) ? false : `needs ${CLOUDFLARE} (see CODEMODE_SPECS)`,
};

export const readCases = (name: string): any[] =>
  JSON.parse(readFileSync(join(ROOT, "tests", "cases", `${name}.json`), "utf8"));

/** A seeded generator, so that a property test fails the same way every time. */
export function seeded(seed: number) {
  const below = (bound: number): number => {
    seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((seed / 2 ** 32) * bound);
  };
  return { below, pick: <T>(items: readonly T[]): T => items[below(items.length)] };
}
