// An OAuth client and a person at a browser without JavaScript, in plain HTTP.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { KEY, type TestWorker } from "./worker.ts";

export const REDIRECT = "https://client.example.com/callback";

type Fields = Record<string, string | undefined>;

const encoded = (fields: Fields) =>
  new URLSearchParams(
    Object.entries(fields).filter((field): field is [string, string] => field[1] !== undefined),
  );
const unescaped = (html: string) =>
  html.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

let visitors = 0;

/** Has cookies and an address of its own, and follows no redirect. */
export class Visitor {
  readonly cookies = new Map<string, string>();
  readonly address = `198.51.100.${++visitors % 256}`;
  readonly origin: string;

  constructor(worker: TestWorker) {
    this.origin = worker.mcp.origin;
  }

  async fetch(path: string, init: RequestInit = {}) {
    const cookie = [...this.cookies].map((pair) => pair.join("=")).join("; ");
    const headers = { cookie, "cf-connecting-ip": this.address, ...(init.headers as object) };
    const response = await fetch(new URL(path, this.origin), {
      ...init,
      headers,
      redirect: "manual",
    });
    for (const [, name, value] of response.headers
      .getSetCookie()
      .map((line) => /^(.+?)=(.*?);/.exec(line)!)) {
      if (value) this.cookies.set(name, value);
      else this.cookies.delete(name);
    }
    const body = await response.text();
    const location = response.headers.get("location");
    const hidden = [...body.matchAll(/type="hidden" name="(\w+)" value="(.*?)"/g)];
    return {
      status: response.status,
      headers: response.headers,
      /** As a person reads it. */
      text: unescaped(body),
      body,
      json:
        response.headers.get("content-type") === "application/json" ? JSON.parse(body) : undefined,
      /** The query of the redirect. */
      redirect: Object.fromEntries(location ? new URL(location, this.origin).searchParams : []),
      /** The page's hidden fields. */
      form: Object.fromEntries(hidden.map(([, name, value]) => [name, unescaped(value)])),
    };
  }

  post(path: string, fields: Fields, headers: Record<string, string> = {}) {
    return this.fetch(path, { method: "POST", body: encoded(fields), headers });
  }

  register(metadata: object = {}) {
    const body = JSON.stringify({
      client_name: "Test client",
      redirect_uris: [REDIRECT],
      token_endpoint_auth_method: "none",
      ...metadata,
    });
    return this.fetch("/register", { method: "POST", body });
  }

  /** Opens the consent page for a new client, unless `query` names one. */
  async authorize(query: Fields = {}) {
    const code_verifier = randomBytes(32).toString("base64url");
    const request = {
      response_type: "code",
      client_id: query.client_id ?? ((await this.register()).json.client_id as string),
      redirect_uri: REDIRECT,
      state: "a b&c",
      code_challenge: createHash("sha256").update(code_verifier).digest("base64url"),
      code_challenge_method: "S256",
      resource: `${this.origin}/mcp`,
      ...query,
    };
    const page = await this.fetch(`/authorize?${encoded(request)}`);
    const { client_id, redirect_uri } = request;
    return {
      page,
      client_id,
      /** By default: read access to `cloudflare`, signed in with the key. */
      submit: (fields: Fields = {}) =>
        this.post("/authorize", {
          ...page.form,
          decision: "approve",
          "access.cloudflare": "read",
          access_key: fields.api_token ? undefined : KEY,
          ...fields,
        }),
      redeem: (code: string, fields: Fields = {}, headers?: Record<string, string>) =>
        this.post(
          "/token",
          {
            grant_type: "authorization_code",
            code,
            code_verifier,
            client_id,
            redirect_uri,
            ...fields,
          },
          headers,
        ),
    };
  }
}

/** The whole flow. `fields` are those of the consent form, and `query` of the authorization request. */
export async function connect(worker: TestWorker, fields: Fields = {}, query: Fields = {}) {
  const visitor = new Visitor(worker);
  const { submit, redeem, client_id } = await visitor.authorize(query);
  const approved = await submit(fields);
  assert.equal(approved.status, 302, approved.text);
  const { json, body } = await redeem(approved.redirect.code);
  assert.ok(json.access_token, body);
  return {
    ...(json as { access_token: string; refresh_token: string; scope: string; expires_in: number }),
    client_id,
    code: approved.redirect.code,
    visitor,
    redeem,
    refresh: (refresh_token: string = json.refresh_token, more: Fields = {}) =>
      visitor.post("/token", { grant_type: "refresh_token", refresh_token, client_id, ...more }),
  };
}

/** The status of a ping with a bearer token. */
export async function statusWith(
  worker: TestWorker,
  token: string,
  headers: Record<string, string> = {},
): Promise<number> {
  const response = await worker.post(
    { jsonrpc: "2.0", id: 1, method: "ping" },
    { authorization: `Bearer ${token}`, ...headers },
  );
  await response.text();
  return response.status;
}
