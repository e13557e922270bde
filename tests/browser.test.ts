// The official client and real Chromium, through the consent page and a real upstream OAuth server.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { type TestContext, after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Page } from "playwright-core";
import { DEMO_ACCOUNT, DEMO_USER, demoApi } from "../demo/api.ts";
import { ApiError } from "../demo/envelope.ts";
import { listen, nodeHandler } from "../demo/http.ts";
import { checkLook, newPage } from "./support/browser.ts";
import { Visitor, statusWith } from "./support/oauth.ts";
import { CLIENT_SECRET, startProvider } from "./support/provider.ts";
import { ZONE } from "./support/upstream.ts";
import { KEY, TestWorker, cloudflareSource } from "./support/worker.ts";

const PASTED = "cfut_pasted";
const provider = await startProvider();
const demo = demoApi({
  [PASTED]: DEMO_USER,
  stranger: { tokenId: "s", user: { id: "s", email: "stranger@example.com" }, accounts: [] },
});
/** The scopes of the last token from the provider that the API saw. */
let upstreamScopes: string[] = [];
const api = createServer(
  nodeHandler(async (request) => {
    const token = await provider.tokenOf(request.headers);
    if (!token) return demo(request);
    upstreamScopes = token.scope.split(" ").toSorted();
    if (request.method !== "GET" && !token.scopes.has("dns.write"))
      return new ApiError(403, 10000, "Authentication error").toResponse();
    return demo(
      new Request(request, {
        headers: { authorization: `Bearer ${token.accountId === "demo" ? PASTED : "stranger"}` },
      }),
    );
  }),
);
const callbacks = createServer((_, response) => response.end("You can close this tab."));
const redirectUrl = `${await listen(callbacks)}/callback`;
const config = `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n${provider.config}${cloudflareSource(await listen(api), 'auth = "caller"')}`;
const worker = await TestWorker.start(config, { OAUTH_SECRET: CLIENT_SECRET });
provider.serveFor(worker.mcp.origin);
after(() =>
  Promise.all([
    worker.stop(),
    provider.stop(),
    ...[api, callbacks].map((server) => server.close().closeAllConnections()),
  ]),
);

/** The official client, with its state in memory. */
function mcpClient(t: TestContext) {
  const state: Record<string, any> = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: {
      client_name: "Example agent",
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => state.client,
    saveClientInformation: (client: unknown) => void (state.client = client),
    tokens: () => state.tokens,
    saveTokens: (tokens: unknown) => void (state.tokens = tokens),
    codeVerifier: () => state.verifier,
    saveCodeVerifier: (verifier: string) => void (state.verifier = verifier),
    discoveryState: () => state.discovery,
    saveDiscoveryState: (discovery: unknown) => void (state.discovery = discovery),
    redirectToAuthorization: (url: URL) => void (state.url = url.href),
  };
  const transport = () => new StreamableHTTPClientTransport(worker.mcp, { authProvider });
  return {
    state,
    async execute(code: string): Promise<string> {
      const client = new Client({ name: "test", version: "1" });
      t.after(() => client.close());
      await client.connect(transport());
      return ((await client.callTool({ name: "execute", arguments: { code } })).content as any)[0]
        .text;
    },
    async finish(page: Page): Promise<void> {
      await page.waitForURL(`${redirectUrl}?*`);
      await transport().finishAuth(new URL(page.url()).searchParams);
    },
  };
}

/** Runs `code` until the client wants consent, and opens that page. */
async function openConsent(
  client: ReturnType<typeof mcpClient>,
  page: Page,
  code = "1",
): Promise<void> {
  await assert.rejects(client.execute(code), UnauthorizedError);
  await page.goto(client.state.url);
}

async function signInAtProvider(page: Page, login: string): Promise<void> {
  await page.getByRole("button", { name: "Approve" }).click();
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

const EMAIL = '(await cloudflare.request({ path: "/user" })).result.email';
const CREATE = `(await cloudflare.request({ method: "POST", path: "/zones/${ZONE}/dns_records", body: { type: "A", name: "a", content: "b" } })).status`;

test("without JavaScript, a pasted token connects, refreshes and steps up", async (t) => {
  const [client, page] = [mcpClient(t), await newPage(t, { javaScriptEnabled: false })];
  async function approveWithToken() {
    await page.getByText("Use an API token instead").click();
    await page.getByLabel("API token", { exact: true }).fill(PASTED);
    await page.keyboard.press("Enter");
    await client.finish(page);
  }
  await openConsent(client, page);
  const link = new URL((await page.locator("a", { hasText: "only read" }).getAttribute("href"))!);
  assert.ok(
    JSON.parse(link.searchParams.get("permissionGroupKeys")!).every(
      ({ type }: any) => type === "read",
    ),
  );
  await approveWithToken();
  assert.equal(await client.execute(EMAIL), "demo@example.com");

  const { refresh_token } = client.state.tokens;
  client.state.tokens.access_token += "-expired";
  assert.equal(await client.execute(EMAIL), "demo@example.com");
  assert.notEqual(client.state.tokens.refresh_token, refresh_token);

  await openConsent(client, page, CREATE);
  await page.getByLabel("Read and write").check();
  await approveWithToken();
  assert.equal(await client.execute(CREATE), "200");
});

test("two tabs each finish their own sign-in", async (t) => {
  const first = await newPage(t);
  const tabs = [first, await first.context().newPage()].map((page) => ({
    page,
    client: mcpClient(t),
  }));
  for (const { client, page } of tabs) await openConsent(client, page);
  for (const { client, page } of tabs) {
    await page.getByText("With the operator’s access key").click();
    await page.getByLabel("Access key").fill(KEY);
    await page.getByRole("button", { name: "Approve" }).click();
    await client.finish(page);
    assert.equal(await client.execute("6 * 7"), "42");
  }
});

test("with Cloudflare, the upstream token holds only what was picked, and a refusal steps up", async (t) => {
  const [client, page] = [mcpClient(t), await newPage(t)];
  await openConsent(client, page);
  await page.getByLabel("Read and write").check();
  await page.getByText("Tick single permissions").click();
  await page.getByLabel("Search permissions").fill("zone");
  assert.equal(await page.getByRole("checkbox").count(), 1);
  await page.getByRole("checkbox").check();
  await signInAtProvider(page, "demo");
  await client.finish(page);
  assert.equal(await client.execute(EMAIL), "demo@example.com");
  assert.deepEqual(upstreamScopes, ["account-settings.read", "user-details.read", "zone.read"]);

  const again = await newPage(t);
  await openConsent(client, again, CREATE);
  await again.getByLabel("Read and write").check();
  await signInAtProvider(again, "demo");
  await client.finish(again);
  assert.equal(await client.execute(CREATE), "200");
  assert.deepEqual(upstreamScopes, [
    "account-settings.read",
    "dns.write",
    "user-details.read",
    "zone.read",
  ]);
});

test("from the defaults, one step-up is enough to write", async (t) => {
  const [client, page, again] = [mcpClient(t), await newPage(t), await newPage(t)];
  await openConsent(client, page);
  await signInAtProvider(page, "demo");
  await client.finish(page);
  await openConsent(client, again, CREATE);
  await again.getByText("It asks to write to cloudflare").waitFor();
  await again.getByLabel("Read and write").check();
  await signInAtProvider(again, "demo");
  await client.finish(again);
  assert.equal(await client.execute(CREATE), "200");
});

test("the upstream token is refreshed once however many requests race, and its end is the grant's", async (t) => {
  provider.tokenSeconds = 6;
  const [client, page] = [mcpClient(t), await newPage(t)];
  await openConsent(client, page);
  await signInAtProvider(page, "demo");
  await client.finish(page);
  provider.tokenSeconds = 3600;
  const { access_token, refresh_token } = client.state.tokens;
  const refresh = () =>
    new Visitor(worker).post("/token", {
      grant_type: "refresh_token",
      refresh_token,
      client_id: client.state.client.client_id,
    });
  await sleep(6000);

  const calls = Array.from({ length: 10 }, () =>
    worker.call("execute", EMAIL, { token: access_token }),
  );
  const refreshes = Array.from({ length: 10 }, refresh);
  assert.deepEqual(
    new Set((await Promise.all(calls)).map(({ text }) => text)),
    new Set(["demo@example.com"]),
  );
  assert.deepEqual(
    new Set((await Promise.all(refreshes)).map(({ status }) => status)),
    new Set([200]),
  );
  assert.equal(provider.refreshes, 1);
  assert.deepEqual(
    upstreamScopes,
    ["account-settings.read", "dns.read", "user-details.read", "zone.read"],
    "a preset under read access",
  );

  provider.provider.AccessToken.find = () => undefined;
  t.after(() => delete provider.provider.AccessToken.find);
  assert.equal((await refresh()).json.error, "invalid_grant");
  assert.equal(await statusWith(worker, access_token), 401);
});

test("the way back from Cloudflare works once, in one browser, and only for those in `allow`", async (t) => {
  const [client, page] = [mcpClient(t), await newPage(t)];
  await openConsent(client, page);
  await signInAtProvider(page, "stranger");
  assert.match(
    (await page.getByRole("alert").textContent())!,
    /allow = \["user:stranger@example.com"\]/,
  );
  assert.equal((await new Visitor(worker).fetch(page.url())).status, 403);
  await page.reload();
  assert.match((await page.getByRole("alert").textContent())!, /finished already/);
});

test("the pages are accessible and fit a phone, in light and dark", async (t) => {
  for (const [colorScheme, width] of [
    ["light", 900],
    ["dark", 340],
  ] as const) {
    const page = await newPage(t, { colorScheme, viewport: { width, height: 800 } });
    const check = (name: string) => checkLook(page, `${name}-${colorScheme}`);
    await openConsent(mcpClient(t), page);
    await check("consent");
    for (const summary of await page.locator("summary").all()) await summary.click();
    await page.getByLabel("Access key").fill("wrong");
    await check("consent-open");
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByRole("alert").waitFor();
    await check("consent-error");
    await page.getByRole("link", { name: /revoke/ }).click();
    await page.getByText("With the operator’s access key").click();
    await check("grants-sign-in");
    await page.getByLabel("Access key").fill(KEY);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByText("Signed in as the operator").waitFor();
    await check("grants");
  }
});
