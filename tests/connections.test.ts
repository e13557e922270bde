// Each person's own sign-in, at a server of the official SDK behind a real OAuth server.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import Provider from "oidc-provider";
import { DEMO_ACCOUNT } from "../demo/api.ts";
import { listen } from "../demo/http.ts";
import { mcpSource, serveMcp, text, withSessions } from "./support/mcp.ts";
import { Visitor } from "./support/oauth.ts";
import { strictSettings } from "./support/provider.ts";
import { holder, startUpstream } from "./support/upstream.ts";
import { KEY, TestWorker, cloudflareSource } from "./support/worker.ts";

const [ONE, TWO, THREE] = ["cfut_one", "cfut_two", "cfut_three"];
const api = await startUpstream({
  [ONE]: holder("one"),
  [TWO]: holder("two"),
  [THREE]: holder("three"),
});

const authorizer = createServer();
const issuer = await listen(authorizer);
const state = { tokenSeconds: 3600, refreshes: 0 };
const provider = new Provider(issuer, {
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_: unknown, audience: string) => ({
        scope: "mail.read mail.send",
        audience,
      }),
    },
  },
  ...strictSettings(state),
});
provider.on(
  "grant.success",
  ({ oidc }: any) => (state.refreshes += Number(oidc.params.grant_type === "refresh_token")),
);
authorizer.on("request", provider.callback());

const tokenOf = (headers: Headers) =>
  provider.AccessToken.find(headers.get("authorization")?.slice(7) ?? "none");
const sessions = withSessions((request) => {
  const [server, account] = [
    new McpServer({ name: "mail", version: "1" }),
    request.headers.get("account")!,
  ];
  const annotations = { readOnlyHint: true };
  server.registerTool("whoami", { annotations }, ({ requestInfo }) =>
    text(`${account} ${requestInfo!.headers.account}`),
  );
  server.registerTool(`only_for_${account}`, { annotations }, () => text("private"));
  server.registerTool("send", {}, () => text("sent"));
  return server;
});
const mail = await serveMcp(async (request, message): Promise<Response> => {
  if (request.url.endsWith("/metadata"))
    return Response.json({ resource: mail.url, authorization_servers: [issuer] });
  const token = await tokenOf(request.headers);
  const challenge = (status: number, more: string) =>
    new Response("", {
      status,
      headers: {
        "www-authenticate": `Bearer ${more}, resource_metadata="${mail.origin}/metadata"`,
      },
    });
  if (token?.aud !== mail.url) return challenge(401, 'scope="mail.read"');
  if (message?.params?.name === "send" && !token.scopes.has("mail.send"))
    return challenge(403, 'error="insufficient_scope", scope="mail.send"');
  request.headers.set("account", token.accountId);
  return sessions.handle(request);
});
const broken = await serveMcp(() => new Response("", { status: 500 }));
const worker = await TestWorker.start(
  `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n[limits]\ncalls_per_minute = 100000\n` +
    cloudflareSource(api.origin, 'auth = "caller"') +
    mcpSource("mail", mail.url, 'auth = "oauth"') +
    mcpSource("broken", broken.url, 'auth = "oauth"'),
);
after(() =>
  Promise.all([
    worker.stop(),
    api.stop(),
    mail.stop(),
    broken.stop(),
    authorizer.close().closeAllConnections(),
  ]),
);

type Page = Awaited<ReturnType<Visitor["fetch"]>>;

/** Goes through the provider's pages as `login`, until the next redirect would be back to the Worker. */
async function atProvider(visitor: Visitor, start: Page, login: string): Promise<string> {
  assert.equal(start.status, 302, start.text);
  for (let url = new URL(start.headers.get("location")!); ;) {
    if (url.origin !== issuer) return url.href;
    let page = await visitor.fetch(url.href);
    if (page.status === 200)
      page = await visitor.post(url.href, { ...page.form, login, password: "any" });
    url = new URL(page.headers.get("location") ?? assert.fail(page.text), url);
  }
}

async function linkFor(token: string, code = "mail.whoami()"): Promise<string> {
  const { text: error } = await worker.failure("execute", code, /Ask them to open/, { token });
  return /http\S+/.exec(error)![0];
}

async function open(link: string, api_token: string, visitor = new Visitor(worker)): Promise<Page> {
  return visitor.post(link, { ...(await visitor.fetch(link)).form, api_token });
}

async function connectByLink(token: string, login: string, code?: string): Promise<void> {
  const visitor = new Visitor(worker);
  const back = await atProvider(
    visitor,
    await open(await linkFor(token, code), token, visitor),
    login,
  );
  assert.match(
    (await visitor.fetch(back)).text,
    /Your account at <strong>mail<\/strong> is connected/,
  );
}

const whoami = async (token: string) =>
  (await worker.call("execute", "mail.whoami()", { token })).text;

test("the link in an error works only for the person it was made for, and only in one browser", async () => {
  const link = await linkFor(ONE);
  assert.match(
    (await worker.call("search", 'codemode.search("mail")', { token: ONE })).notes,
    /`mail`: this person has not connected.*\/connect\/mail\?for=/,
  );
  const other = await open(link, TWO);
  assert.deepEqual(
    [other.status, /made for somebody other than user:two/.test(other.text)],
    [403, true],
  );
  assert.equal(
    (await new Visitor(worker).post(link, { api_token: ONE })).status,
    403,
    "the form is tied to its cookie",
  );
  assert.deepEqual(mail.seen, []);

  const visitor = new Visitor(worker);
  const back = await atProvider(visitor, await open(link, ONE, visitor), "first");
  assert.match((await new Visitor(worker).fetch(back)).text, /began in another browser/);
  assert.match((await visitor.fetch(back)).text, /is connected/);
  assert.equal(await whoami(ONE), "first first");
  await linkFor(TWO);
});

test("a person connects during consent, and one server's failure does not stop that", async () => {
  const visitor = new Visitor(worker);
  const { page, submit, redeem } = await visitor.authorize();
  assert.match(page.body, /name="connect" value="mail" checked/);
  const back = await atProvider(
    visitor,
    await submit({ api_token: TWO, "access.mail": "write", connect: "mail" }),
    "second",
  );
  const { access_token } = (await redeem((await visitor.fetch(back)).redirect.code)).json;
  assert.equal(await whoami(access_token), "second second");

  const again = await visitor.authorize();
  assert.ok(
    (await again.submit({ api_token: TWO, "access.mail": "read", connect: "mail" })).redirect.code,
    "it is connected already",
  );
  const failed = await again.submit({ api_token: TWO, "access.broken": "read", connect: "broken" });
  assert.match(
    failed.text,
    /broken is not connected.*answered 500[^]*href="https:\/\/client\.example\.com\/callback\?code=/,
  );
});

test("two people calling at once never see each other's tools, sessions or data", async () => {
  await worker.served.restart();
  const code = 'return [await mail.whoami(), codemode.tools("mail").map(t => t.name)]';
  const people = Array.from({ length: 60 }, (_, index) =>
    index % 2 ? [TWO, "second"] : [ONE, "first"],
  );
  await Promise.all(
    people.map(async ([token, account]) =>
      assert.deepEqual(await worker.value("execute", code, { token }), [
        `${account} ${account}`,
        ["whoami", `only_for_${account}`, "send"],
      ]),
    ),
  );
  await worker.failure("execute", "mail.only_for_first()", /has no tool/, { token: TWO });
  const module = await fetch(new URL("/.well-known/mcp/codemode.ts?source=mail", worker.mcp), {
    headers: { authorization: `Bearer ${TWO}` },
  });
  assert.deepEqual((await module.text()).match(/^ {2}mail_only\w+/gm), ["  mail_only_for_second"]);
  for (const secret of [ONE, TWO, KEY, "codemode_"]) {
    assert.ok(
      mail.seen.every(({ headers }) => !`${[...headers]}`.includes(secret)),
      secret,
    );
  }
  const { keys } = await (
    await worker.served.miniflare.getKVNamespace("CATALOGS")
  ).list({ prefix: "tools:" });
  assert.equal(keys.length, 2);
});

test("a server that wants more access gets it by a new link", async () => {
  await connectByLink(ONE, "first", "mail.send()");
  assert.equal((await worker.call("execute", "mail.send()", { token: ONE })).text, "sent");
  assert.equal(await whoami(ONE), "first first");
});

test("a token is renewed once however many calls race, and a revoked one asks for a new sign-in", async () => {
  state.tokenSeconds = 2;
  await connectByLink(THREE, "third");
  state.tokenSeconds = 3600;
  await sleep(2100);
  assert.deepEqual(
    await Promise.all(Array(8).fill(THREE).map(whoami)),
    Array(8).fill("third third"),
  );
  assert.equal(state.refreshes, 1);

  await (await tokenOf(mail.seen.at(-1)!.headers)).destroy();
  assert.equal(await whoami(THREE), "third third");
  assert.equal(state.refreshes, 2);

  const token = await tokenOf(mail.seen.at(-1)!.headers);
  await (await provider.Grant.find(token.grantId)).destroy();
  await token.destroy();
  await connectByLink(THREE, "another");
  assert.deepEqual(
    await worker.value("search", 'codemode.tools("mail")[1].name === "only_for_another"', {
      token: THREE,
    }),
    true,
  );
});

test("an answer from another issuer is refused", async () => {
  const visitor = new Visitor(worker);
  const link = await linkFor(KEY);
  const start = await visitor.post(link, { ...(await visitor.fetch(link)).form, access_key: KEY });
  const back = new URL(await atProvider(visitor, start, "operator"));
  back.searchParams.set("iss", "https://other.example.com");
  assert.match(
    (await visitor.fetch(back.href)).text,
    /did not come from the server that was asked/,
  );
  await linkFor(KEY);
});

test("a person sees and ends their own connections, which open only with the Worker's secret", async () => {
  const visitor = new Visitor(worker);
  await open("/grants", TWO, visitor);
  const page = await visitor.fetch("/grants");
  const ids = [...page.body.matchAll(/name="disconnect" value="(.+?)"/g)];
  assert.equal(ids.length, 1);
  await visitor.post("/grants", { ...page.form, disconnect: ids[0][1] });
  await linkFor(TWO);
  assert.equal(await whoami(ONE), "first first");

  await worker.served.restart({ secrets: { CONNECTIONS_KEY: "another" } });
  await linkFor(ONE);
  await worker.served.restart();
  assert.equal(await whoami(ONE), "first first");
});

test("an operator's client is used only at its own issuer", async (t) => {
  const client = 'issuer = "https://login.example.com", client_id = "id", client_secret = "SECRET"';
  const pinned = await TestWorker.start(
    mcpSource("mail", mail.url, `auth = { oauth = { ${client} } }`),
    {
      SECRET: "a-secret-of-the-operators",
    },
  );
  t.after(() => pinned.stop());
  const { text: error } = await pinned.failure("execute", "mail.whoami()", /Ask them to open/);
  const [link, visitor] = [/http\S+/.exec(error)![0], new Visitor(pinned)];
  const page = await visitor.post(link, { ...(await visitor.fetch(link)).form, access_key: KEY });
  assert.match(page.text, /its issuer is .* and not the configured one/);
});
