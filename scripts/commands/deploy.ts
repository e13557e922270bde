// Checks the configuration and its secrets, builds the site, and runs `wrangler deploy`.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  type Needs,
  SITE,
  buildSite,
  checkConfig,
  fromUsersFolder,
  printProgress,
  temporaryFolder,
} from "../lib/build.ts";
import { deployedSecrets } from "../lib/cloudflare.ts";
import { readOptions } from "../lib/options.ts";
import { ROOT, UserError, reportFailure, run } from "../lib/process.js";
import { type Secrets, accessKeyIn, availableSecrets, newKey } from "../lib/secrets.ts";

/** What to say if the run is interrupted. */
let lastWords = "";

interface Plan {
  uploads: Record<string, string>;
  /** An access key that nobody has seen yet. */
  newAccessKey?: string;
}

/** `deployed` is `undefined` if there is no Worker yet. A key that is there is never replaced. */
function planSecrets(needs: Needs, local: Secrets, deployed: string[] | undefined): Plan {
  const lacks = (name: string): boolean => !deployed?.includes(name);
  const missing = needs.named.filter((name) => !local[name]?.trim() && lacks(name));
  if (missing.length > 0) {
    throw new UserError(
      `the configuration names secrets that have no value: ${[...new Set(missing)].join(", ")}.\n` +
        "Put each in the environment, or in .dev.vars as NAME=value. Nothing was deployed.",
    );
  }
  const uploads = Object.fromEntries([
    ...needs.named.filter((name) => local[name]?.trim()).map((name) => [name, local[name]]),
    ...needs.generated.filter(lacks).map((name) => [name, local[name] || newKey()]),
  ]);
  // One that the operator has deleted stays deleted, unless nobody could get in without it.
  if (!lacks("ACCESS_KEY") || (deployed && needs.admitsOthers)) return { uploads };
  const given = accessKeyIn(local);
  if (!given && process.env.GITHUB_ACTIONS) {
    throw new UserError(
      "a new ACCESS_KEY would show in this run's log. Set it as a secret of the repository",
    );
  }
  const ACCESS_KEY = given ?? newKey();
  return { uploads: { ...uploads, ACCESS_KEY }, newAccessKey: given ? undefined : ACCESS_KEY };
}

/** The first address in Wrangler's report, if the Worker has any. It throws if nothing was deployed. */
function addressIn(report: string): string | undefined {
  const entries = readFileSync(report, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const deployment = entries.findLast(({ type }) => type === "deploy");
  // Wrangler ends well when one of its questions is answered with no.
  if (!deployment?.version_id) throw new UserError("Wrangler deployed nothing.");
  const targets: string[] = deployment.targets ?? [];
  const domain = targets.find((target) => target.includes(" (custom domain"))?.split(" ")[0];
  return domain ? `https://${domain}` : targets.find((target) => target.startsWith("https://"));
}

function nextStep({ admitsOthers, actsAsCaller }: Needs, address: string): string {
  return actsAsCaller && !admitsOthers
    ? "Only the access key is admitted so far, and it can search Cloudflare's API but not call it.\n" +
        'Next: put "user:YOUR_EMAIL" in `allow` under [access] in the configuration, and deploy again.'
    : `Next: open ${address}/ to set up your client, or to try the playground.`;
}

async function deploy(): Promise<void> {
  const values = readOptions("npm run deploy -- [--config FILE] [--dry-run]", {
    config: { type: "string" },
    "dry-run": { type: "boolean" },
  });
  const given = values.config ?? process.env.CODEMODE_CONFIG;
  const config = given === undefined ? join(ROOT, "codemode.toml") : fromUsersFolder(given);
  const [needs, local] = [await checkConfig(config), availableSecrets(config)];
  // Built here and not by Wrangler, whose own report would bury the cause of a failure.
  const build = (): Promise<void> => buildSite(config, SITE, printProgress);
  const env = { CODEMODE_SITE_IS_BUILT: "true" };
  if (values["dry-run"]) {
    for (const name of needs.named.filter((named) => !local[named])) {
      console.error(
        `warning: the secret ${name} has no value here. Deploying needs one, unless the Worker has it already`,
      );
    }
    await build();
    const bundle = join(ROOT, "build", "bundle");
    rmSync(bundle, { recursive: true, force: true });
    return run("wrangler", ["deploy", "--dry-run", "--outdir", bundle], env);
  }

  const { uploads, newAccessKey } = planSecrets(needs, local, await deployedSecrets());
  await build();
  const [secrets, report] = ["secrets.json", "report.ndjson"].map((name) =>
    join(temporaryFolder(), name),
  );
  writeFileSync(secrets, JSON.stringify(uploads), { mode: 0o600 });
  const names = Object.keys(uploads);
  if (names.length > 0) console.log(`Uploading the secrets ${names.join(", ")}.`);
  const keyLine = newAccessKey
    ? `  Access key:  ${newAccessKey}\n               Keep it. It is not shown again.\n`
    : "";
  if (keyLine) lastWords = `\nIf the upload had finished, this is its key.\n${keyLine}`;
  try {
    await run("wrangler", ["deploy", ...(names.length > 0 ? ["--secrets-file", secrets] : [])], {
      ...env,
      WRANGLER_OUTPUT_FILE_PATH: report,
    });
  } catch (error) {
    // Wrangler can fail after its upload, and the next run would then take the key for known.
    if (keyLine && (await deployedSecrets().catch(() => ["ACCESS_KEY"]))?.includes("ACCESS_KEY"))
      console.log(`\n${keyLine}`);
    throw error;
  }
  const address = addressIn(report) ?? "https://YOUR-DOMAIN";
  console.log(`\n  MCP URL:     ${address}/mcp\n${keyLine}\n${nextStep(needs, address)}`);
}

// An orderly exit removes the file of secrets.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    console.log(lastWords);
    process.exit(1);
  });
}
await deploy().catch(reportFailure);
