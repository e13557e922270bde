// The built Worker as the conformance suite's client: it lists a server's tools, and calls each.
import { mcpSource } from "./mcp.ts";
import { Visitor } from "./oauth.ts";
import { KEY, TestWorker } from "./worker.ts";

const { client_id, toolCalls, client_secret } = JSON.parse(
  process.env.MCP_CONFORMANCE_CONTEXT ?? "{}",
);
const signsIn = process.env.MCP_CONFORMANCE_SCENARIO!.startsWith("auth/");
const url = new URL(process.argv.at(-1)!);
// An operator is told the issuer along with the client.
const metadata: any =
  client_id &&
  (await (
    await fetch(new URL(`/.well-known/oauth-protected-resource${url.pathname}`, url))
  ).json());
const auth = client_id
  ? `auth = { oauth = { issuer = "${metadata.authorization_servers[0]}", client_id = "${client_id}", client_secret = "SECRET" } }`
  : 'auth = "oauth"';
const worker = await TestWorker.start(mcpSource("server", url.href, signsIn ? auth : ""), {
  SECRET: client_secret ?? "",
});
const code = `
  const calls = ${JSON.stringify(toolCalls)} ?? codemode.tools().map(({ name }) => ({ name, arguments: { a: 1, b: 2, region: "eu" } }));
  return Promise.all(calls.map((call) => server[call.name](call.arguments)));`;

for (let attempt = 0; attempt < 3; attempt++) {
  const { text, notes } = await worker.call("execute", code);
  console.log(text, notes);
  const link = /Ask them to open (\S+)/.exec(text)?.[1];
  if (!link) break;
  const visitor = new Visitor(worker);
  let page = await visitor.post(link, { ...(await visitor.fetch(link)).form, access_key: KEY });
  while (page.headers.has("location")) page = await visitor.fetch(page.headers.get("location")!);
  const failure = /role="alert">(.*?)</.exec(page.text)?.[1];
  if (failure) {
    console.log(failure);
    break;
  }
}
await worker.stop();
