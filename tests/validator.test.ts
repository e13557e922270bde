// Requests to real APIs, checked by Prism against their owners' descriptions.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type TestContext, describe, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { dereference } from "@apidevtools/json-schema-ref-parser";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";
import { NEEDS_SPECS, realSources } from "./support/inputs.ts";
import { TestWorker, source } from "./support/worker.ts";

interface Api {
  auth: string;
  /** Each is an operation, and the rest of a request. Every path parameter gets `id`. */
  valid: [id: string, options: string][];
  /** Shows that the validator is looking. */
  invalid: [id: string, options: string];
  id?: string;
}

const BEARER = '{ bearer = "API_TOKEN" }';
const MESSAGES = "/2010-04-01/Accounts/{AccountSid}/Messages.json";
const CONFIG_MAPS = "/api/v1/namespaces/{namespace}/configmaps";
/** Prism reads neither repeated nor nested form fields, so `other-apis.test.ts` covers those. */
const APIS: Record<string, Api> = {
  stripe: {
    auth: BEARER,
    valid: [
      ["GET /v1/charges", "query: { limit: 3, customer: 'cus_1' }"],
      ["POST /v1/customers", "body: { email: 'a+b@example.com', name: 'Zoë & co', balance: 5 }"],
      ["POST /v1/refunds", "body: { charge: 'ch_1', amount: 100, reason: 'duplicate' }"],
    ],
    invalid: ["POST /v1/refunds", "body: { amount: 'much' }"],
  },
  kubernetes: {
    auth: '{ header = { name = "authorization", secret = "API_TOKEN", prefix = "Bearer " } }',
    valid: [
      [`GET ${CONFIG_MAPS}`, "query: { limit: 5, labelSelector: 'a in (b,c)', watch: false }"],
      [
        `PATCH ${CONFIG_MAPS}/{name}`,
        "contentType: 'application/merge-patch+json', body: { data: { a: 'b' } }",
      ],
      [`POST ${CONFIG_MAPS}`, "body: { metadata: { name: 'a' }, data: { a: 'b' } }"],
    ],
    invalid: [`GET ${CONFIG_MAPS}`, "query: { limit: 'many' }"],
  },
  slack: {
    auth: BEARER,
    valid: [
      ["GET /conversations.list", "query: { limit: 20, exclude_archived: true }"],
      ["POST /conversations.create", "body: { name: 'größe', is_private: true }"],
    ],
    invalid: ["POST /conversations.create", "body: { is_private: 'perhaps' }"],
  },
  openai: {
    auth: BEARER,
    valid: [
      ["POST /embeddings", "body: { model: 'text-embedding-3-small', input: ['a', 'b'] }"],
      ["POST /files", "body: { purpose: 'batch', file: new File(['{}'], 'a.jsonl') }"],
    ],
    invalid: ["POST /files", "body: { purpose: 'none', file: new File(['{}'], 'a.jsonl') }"],
  },
  twilio: {
    auth: '{ basic = { username = "API_TOKEN", password = "API_TOKEN" } }',
    id: `AC${"0".repeat(32)}`,
    valid: [
      [
        `GET ${MESSAGES}`,
        "query: { To: '+15550100', 'DateSent>': '2024-01-02T03:04:05Z', PageSize: 5 }",
      ],
      [`POST ${MESSAGES}`, "body: { To: '+15550100', Body: 'a&b', SmartEncoded: true }"],
    ],
    invalid: [`POST ${MESSAGES}`, "body: { Body: 'to nobody' }"],
  },
  digitalocean: {
    auth: BEARER,
    valid: [
      ["GET /v2/droplets", "query: { per_page: 50, tag_name: 'env:prod' }"],
      ["POST /v2/tags", "body: { name: 'web' }"],
    ],
    invalid: ["GET /v2/droplets", "query: { per_page: 5000 }"],
  },
};

/** The owner's own text for some operations, read by another library. Replies are not checked. */
async function excerpt(path: string, ids: string[]): Promise<string> {
  const folder = temporaryFolder();
  const unpacked = path.endsWith(".gz") ? join(folder, basename(path, ".gz")) : path;
  if (unpacked !== path) writeFileSync(unpacked, gunzipSync(readFileSync(path)));
  const {
    paths,
    components,
    definitions: _,
    ...rest
  }: any = await dereference(unpacked, { maxExternalDocuments: 5000 });
  const kept: Record<string, any> = {};
  for (const [method, template] of ids.map((id) => id.split(" "))) {
    const { parameters, [method.toLowerCase()]: operation } = paths[template];
    kept[template] = {
      ...kept[template],
      parameters,
      [method.toLowerCase()]: { ...operation, responses: { 200: { description: "" } } },
    };
  }
  const document = {
    ...rest,
    webhooks: undefined,
    paths: kept,
    components: components && { securitySchemes: components.securitySchemes },
  };
  writeFileSync(join(folder, "excerpt.json"), JSON.stringify(document));
  return join(folder, "excerpt.json");
}

async function startPrism(t: TestContext, description: string): Promise<string> {
  const flags = ["mock", "--host", "127.0.0.1", "--port", "0", "--multiprocess=false", description];
  const prism = spawn(join(ROOT, "node_modules", ".bin", "prism"), flags, {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(prism, "close");
  t.after(() => (prism.kill(), closed));
  let output = "";
  return new Promise((resolve, reject) => {
    prism.stdout.on("data", (chunk) => {
      const origin = /listening on (http:\/\/[\d.:]+)/.exec((output += chunk))?.[1];
      if (origin) resolve(origin);
    });
    void closed.then(() => reject(new Error(output)));
  });
}

describe("an independent validator", NEEDS_SPECS, () => {
  const sources = realSources();
  for (const [name, { auth, valid, invalid, id = "a" }] of Object.entries(APIS)) {
    test(`accepts requests to ${name}`, async (t) => {
      const [path] = sources[name];
      const origin = await startPrism(
        t,
        await excerpt(
          path,
          [...valid, invalid].map(([operation]) => operation),
        ),
      );
      const worker = await TestWorker.start(
        source("api", path, `base_url = "${origin}"\nauth = ${auth}`),
      );
      t.after(() => worker.stop());
      const program = ([operation, options]: [string, string]) => {
        const [method, concrete] = operation.replaceAll(/\{.*?\}/g, id).split(" ");
        return `(await api.request({ method: "${method}", path: "${concrete}", ${options} })).status`;
      };
      for (const request of valid)
        assert.equal(await worker.value("execute", program(request)), 200);
      await worker.failure("execute", program(invalid), /failed with 4(00|22)/);
    });
  }
});
