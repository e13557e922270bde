// Wrangler's own commands, and `npm run deploy` against a stand-in for Cloudflare's API.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { DEMO_USER } from "../demo/api.ts";
import { checkConfig, temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";
import { startCloudflareApi } from "./support/cloudflare-api.ts";
import { configFile, launch, zoneNames } from "./support/commands.ts";
import { mcpSource } from "./support/mcp.ts";
import { startUpstream } from "./support/upstream.ts";
import { KEY, cloudflareSource } from "./support/worker.ts";

test("`wrangler dev` serves, and a dry run of `npm run deploy` builds the bundle", async (t) => {
  const upstream = await startUpstream({ "dev-token": DEMO_USER });
  t.after(() => upstream.stop());
  const config = configFile(cloudflareSource(upstream.origin));
  const deploy = await launch(
    t,
    ["npm", "run", "deploy", "--", "--config", config, "--dry-run"],
    /env\.CATALOGS[^]*--dry-run: exiting now/,
  );
  assert.deepEqual(await deploy.closed, [0, null]);
  const bundle = join(ROOT, "build", "bundle");
  assert.equal(readdirSync(bundle).filter((name) => name.endsWith(".wasm")).length, 2);
  assert.doesNotMatch(readFileSync(join(bundle, "entry.js"), "utf8"), /DEMO/);

  const secrets = configFile(`ACCESS_KEY=${KEY}\nAPI_TOKEN=dev-token\n`, "secrets.env");
  const flags = [
    "--ip",
    "127.0.0.1",
    "--port",
    "0",
    "--inspector-port",
    "0",
    "--persist-to",
    temporaryFolder(),
    "--env-file",
    secrets,
  ];
  const ready = /Ready on (http:\S+)\s/;
  const { output } = await launch(t, ["npx", "wrangler", "dev", ...flags], ready, {
    CODEMODE_CONFIG: config,
    ACCESS_KEY: KEY,
  });
  assert.equal(await zoneNames(`${ready.exec(output)![1]}/mcp`, KEY), "example.com,example.org");
});

test("the shipped configuration needs no secret and admits nobody", async () => {
  assert.deepEqual(await checkConfig(join(ROOT, "codemode.toml")), {
    named: [],
    generated: [],
    admitsOthers: false,
    actsAsCaller: true,
  });
});

test("`npm run deploy` checks first, uploads the secrets, and shows a new access key once", async (t) => {
  const [api, upstream] = [
    await startCloudflareApi(),
    await startUpstream({ "live-token": DEMO_USER }),
  ];
  t.after(() => [api.stop(), upstream.stop()]);
  const config = configFile(
    cloudflareSource(upstream.origin) +
      mcpSource("mail", "https://mail.example.com/mcp", 'auth = "oauth"'),
  );
  const deploy = async (env: object, file = config) => {
    const { closed, all } = await launch(
      t,
      ["npm", "run", "deploy", "--", "--config", file],
      /deploy/,
      { ...api.env, GITHUB_ACTIONS: "", ...env },
    );
    return { code: (await closed)[0], output: all() };
  };
  assert.match((await deploy({}, configFile("[sources.a]"))).output, /exactly one of/);
  assert.match(
    (await deploy({}, configFile('[sources.a]\nopenapi = "none.json"'))).output,
    /cannot use none\.json: .*\n$/,
  );
  assert.match((await deploy({})).output, /secrets that have no value: API_TOKEN/);
  assert.match(
    (await deploy({ API_TOKEN: "live-token", GITHUB_ACTIONS: "true" })).output,
    /would show in this run's log/,
  );
  assert.deepEqual([api.state.worker, api.state.namespaces], [undefined, []]);

  const first = await deploy({ API_TOKEN: "live-token" });
  assert.equal(first.code, 0, first.output);
  const secrets = Object.fromEntries(api.state.secrets);
  assert.deepEqual(Object.keys(secrets).toSorted(), ["ACCESS_KEY", "API_TOKEN", "CONNECTIONS_KEY"]);
  assert.match(
    first.output,
    /MCP URL: +https:\/\/codemode-worker\.example\.workers\.dev\/mcp\n[^]*Next: open/,
  );
  assert.deepEqual(
    Object.values(secrets)
      .map((value) => first.output.split(value).length - 1)
      .toSorted(),
    [0, 0, 1],
  );
  assert.ok(first.output.includes(`Access key:  ${secrets.ACCESS_KEY}`));

  const second = await deploy({ ACCESS_KEY: KEY });
  assert.equal(second.code, 0, second.output);
  assert.doesNotMatch(second.output, /Access key/);
  assert.deepEqual(
    [Object.fromEntries(api.state.secrets), api.state.namespaces.length, api.state.unknown],
    [secrets, 1, []],
  );

  // What was uploaded serves calls, and none of its catalogs.
  const { metadata, modules } = api.state.worker!;
  const folder = temporaryFolder();
  mkdirSync(join(folder, "assets"));
  for (const [path, { hash }] of Object.entries(api.state.manifest))
    writeFileSync(join(folder, "assets", path), api.state.contents.get(hash)!);
  const typeOf = (name: string) =>
    name.endsWith(".wasm") ? "CompiledWasm" : name.endsWith(".txt") ? "Text" : "ESModule";
  const deployed = new Miniflare(
    convertV4MiniflareOptions({
      cf: false,
      compatibilityDate: metadata.compatibility_date,
      modulesRoot: folder,
      modules: [...modules]
        .filter(([name]) => !name.endsWith(".map"))
        .map(([name, contents]) => ({
          type: typeOf(name),
          path: join(folder, name),
          contents,
        })),
      bindings: secrets,
      kvNamespaces: ["CATALOGS"],
      assets: {
        binding: "ASSETS",
        directory: join(folder, "assets"),
        routerConfig: {
          has_user_worker: true,
          invoke_user_worker_ahead_of_assets: metadata.assets.config.run_worker_first,
        },
      },
    }),
  );
  t.after(() => deployed.dispose());
  const url = await deployed.ready;
  assert.equal(await zoneNames(`${url}mcp`, secrets.ACCESS_KEY), "example.com,example.org");
  const catalog = Object.keys(api.state.manifest).find((path) => path.endsWith(".catalog"))!;
  for (const path of [catalog, `/assets${catalog}`])
    assert.equal((await fetch(new URL(path, url))).status, 404);
});

test("a key that was uploaded by a deployment that then failed is still shown", async (t) => {
  const api = await startCloudflareApi();
  t.after(api.stop);
  api.state.refused = /schedules/;
  const config = configFile(mcpSource("docs", "https://docs.example.com/mcp"));
  const { closed, all } = await launch(
    t,
    ["npm", "run", "deploy", "--", "--config", config],
    /deploy/,
    { ...api.env, GITHUB_ACTIONS: "" },
  );
  assert.equal((await closed)[0], 1);
  assert.match(all(), /schedules/);
  assert.ok(all().includes(`Access key:  ${api.state.secrets.get("ACCESS_KEY")}`), all());
});
