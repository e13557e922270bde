// Asking Wrangler about the Worker at Cloudflare.
import { spawnSync } from "node:child_process";
import { ROOT, UserError, output, run } from "./process.js";

/** The names of the Worker's secrets, or `undefined` if it has not been deployed. */
export async function deployedSecrets(): Promise<string[] | undefined> {
  if (
    !process.env.CLOUDFLARE_API_TOKEN &&
    process.stdin.isTTY &&
    !output("wrangler", ["whoami", "--json"])
  ) {
    await run("wrangler", ["login"]);
  }
  const { status, stdout, stderr } = spawnSync("wrangler", ["secret", "list", "--format", "json"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  if (status === 0)
    return JSON.parse(stdout.slice(stdout.search(/^\[/m))).map(
      ({ name }: { name: string }) => name,
    );
  if (/Worker .* not found/.test(stderr)) return undefined;
  throw new UserError(
    `Wrangler cannot reach your account. Run \`npx wrangler login\` or set CLOUDFLARE_API_TOKEN, and with several accounts set CLOUDFLARE_ACCOUNT_ID.\n${stderr.trim()}`,
  );
}
