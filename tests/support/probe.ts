// The built Worker with a script beside it in the isolate, to look in or to make a binding fail.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { serve } from "../../scripts/lib/serve.ts";
import { KEY, OPERATOR_TOKEN, TestWorker, siteFor } from "./worker.ts";

const ENTRY = `
import "./bundle.js";
import Worker, { Authority as Own } from "./index.js";
export function Authority(state, env) {
  globalThis.onAuthority?.(state.storage);
  return new Own(state, env);
}
export default class extends Worker {
  fetch(request) {
    const { pathname, search } = new URL(request.url);
    return pathname === "/probe" ? Response.json(probe(search.slice(1), this.env)) : super.fetch(request);
  }
}`;

/** `script` runs first. It sets the globals `probe(question, env)` and, if it likes, `onAuthority(storage)`. */
export async function probedWorker(config: string, script: string): Promise<TestWorker> {
  const site = await siteFor(config);
  writeFileSync(join(site, "bundle.js"), script, { flag: "a" });
  writeFileSync(join(site, "entry.js"), ENTRY);
  const secrets = { ACCESS_KEY: KEY, API_TOKEN: OPERATOR_TOKEN };
  return new TestWorker(await serve(site, secrets, { handleStructuredLogs() {} }));
}

export const probe = async (worker: TestWorker, question = ""): Promise<any> =>
  (await fetch(new URL(`/probe?${question}`, worker.mcp))).json();
