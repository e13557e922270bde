// The built Worker in workerd, for a configuration that a test gives.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, beforeEach } from "node:test";
import { DEMO_USER, type Holder } from "../../demo/api.ts";
import { DEMO_DESCRIPTION } from "../../demo/start.ts";
import { buildSite, temporaryFolder } from "../../scripts/lib/build.ts";
import { type ServeOptions, type Served, serve } from "../../scripts/lib/serve.ts";
import { startUpstream } from "./upstream.ts";

export const KEY = "operator-key-0123456789abcdef-0123456789";
/** The operator's secret for the mock API. */
export const OPERATOR_TOKEN = "cfut_operators-own-token-for-the-mock";

export interface Outcome {
  isError: boolean;
  /** The first block. */
  text: string;
  /** The second block, or the empty string. */
  notes: string;
  /** The blocks that are not text. */
  media?: { type: string; data: string; mimeType: string }[];
}

export interface CallOptions {
  token?: string;
  account_id?: string;
  signal?: AbortSignal;
}

/** A Cloudflare source at `origin`. `more` continues its table. */
export function cloudflareSource(
  origin: string,
  more = 'auth = { bearer = "API_TOKEN" }',
  description = DEMO_DESCRIPTION,
): string {
  return `
[sources.cloudflare]
openapi = ${JSON.stringify(description)}
base_url = "${origin}/client/v4"
profile = "cloudflare"
${more}
`;
}

/** Any other source. `more` continues its table. */
export const source = (name: string, openapi: string, more = ""): string =>
  `\n[sources.${name}]\nopenapi = ${JSON.stringify(openapi)}\n${more}\n`;

export async function siteFor(
  config: string,
  onProgress?: (text: string) => void,
): Promise<string> {
  const site = temporaryFolder();
  writeFileSync(join(site, "codemode.toml"), config);
  await buildSite(join(site, "codemode.toml"), site, onProgress);
  return site;
}

export class TestWorker {
  readonly served: Served;
  readonly mcp: URL;

  /** Each line that it has logged. */
  readonly logs: string[];

  constructor(served: Served, logs: string[] = []) {
    this.logs = logs;
    this.served = served;
    this.mcp = new URL("/mcp", served.url);
  }

  static async start(
    config: string,
    secrets: Record<string, string> = {},
    options?: ServeOptions,
  ): Promise<TestWorker> {
    const logs: string[] = [];
    return new TestWorker(
      await serve(
        await siteFor(config),
        {
          ACCESS_KEY: KEY,
          API_TOKEN: OPERATOR_TOKEN,
          CONNECTIONS_KEY: "seals-the-connections-0123456789abcdef",
          ...secrets,
        },
        { handleStructuredLogs: ({ message }) => void logs.push(message), ...options },
      ),
      logs,
    );
  }

  stop(): Promise<void> {
    return this.served.miniflare.dispose();
  }

  /** Runs the cron trigger, and returns whether that succeeded. */
  async refresh(): Promise<boolean> {
    const response = await fetch(new URL("/cdn-cgi/local/scheduled", this.mcp));
    await response.text();
    return response.ok;
  }

  post(
    body: unknown,
    headers: Record<string, string> = {},
    signal?: AbortSignal,
  ): Promise<Response> {
    return fetch(this.mcp, {
      method: "POST",
      headers: { authorization: `Bearer ${KEY}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      signal,
    });
  }

  async call(
    tool: string,
    code: string,
    { token = KEY, account_id, signal }: CallOptions = {},
  ): Promise<Outcome> {
    const params = { name: tool, arguments: { code, account_id } };
    const response = await this.post(
      { jsonrpc: "2.0", id: 1, method: "tools/call", params },
      { authorization: `Bearer ${token}` },
      signal,
    );
    const body = await response.text();
    assert.equal(response.status, 200, body);
    const { content, isError } = JSON.parse(body).result;
    const media = content.filter(({ type }: any) => type !== "text");
    return {
      isError,
      text: content[0].text,
      notes: content[1]?.text ?? "",
      ...(media.length > 0 && { media }),
    };
  }

  /** The JSON that a program returns. */
  async value(tool: string, code: string, options?: CallOptions): Promise<any> {
    const { isError, text, notes } = await this.call(tool, code, options);
    assert.equal(isError, false, `${text}\n${notes}`);
    return JSON.parse(text);
  }

  /** The outcome of a program that must fail with `expected`. */
  async failure(
    tool: string,
    code: string,
    expected: RegExp,
    options?: CallOptions,
  ): Promise<Outcome> {
    const outcome = await this.call(tool, code, options);
    assert.equal(outcome.isError, true, `it returned ${outcome.text}`);
    assert.match(outcome.text, expected);
    return outcome;
  }
}

interface MockOptions {
  /** What comes before the source's table. */
  config?: string;
  /** What continues it. */
  source?: string;
  description?: string;
  holders?: Record<string, Holder>;
  serving?: ServeOptions;
}

/** A Worker in front of the mock API, both of which last for the file or suite that calls this. */
export async function withMock({
  config = "",
  source: more,
  description,
  holders,
  serving,
}: MockOptions = {}) {
  const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER, ...holders });
  const worker = await TestWorker.start(
    config + cloudflareSource(upstream.origin, more, description),
    {},
    serving,
  );
  beforeEach(() => upstream.reset());
  after(() => Promise.all([worker.stop(), upstream.stop()]));
  return { worker, upstream };
}

/** For tests that make more calls in a minute than anyone may by default. */
export const UNTHROTTLED = "[limits]\ncalls_per_minute = 1000000\n";

/** Writes a description of a test's own, and returns its path. */
export function descriptionFile(document: object): string {
  const path = join(temporaryFolder(), "openapi.json");
  writeFileSync(path, JSON.stringify({ openapi: "3.0.3", ...document }));
  return path;
}
