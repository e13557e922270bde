// The operator's commands, and what they say about a bad configuration.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { DEMO_USER } from "../demo/api.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { configFile, execute, launch, zoneNames } from "./support/commands.ts";
import { startUpstream } from "./support/upstream.ts";
import { KEY, cloudflareSource, descriptionFile, siteFor } from "./support/worker.ts";

const READY = /MCP URL: +(http:\/\/127\.0\.0\.1:(\d+)\/mcp)\s+Bearer key: +(\S{32,})\n/;
const start = (...args: string[]) => ["npm", "start", "--", ...args];

test("`npm start` serves the demo, and a configuration beside it", async (t) => {
  const upstream = await startUpstream({ "from-dev-vars": DEMO_USER });
  t.after(() => upstream.stop());
  const config = configFile(cloudflareSource(upstream.origin));
  configFile('\ufeffAPI_TOKEN="from-dev-vars"\r\n', ".dev.vars", join(config, ".."));
  const [demo, real] = await Promise.all([
    launch(t, start("--port", "0"), READY),
    launch(t, start("--port", "0", "--config", config), READY, { ACCESS_KEY: KEY }),
  ]);
  assert.match(demo.output, /DEMO/);
  for (const { output } of [demo, real]) {
    const [, url, , key] = READY.exec(output)!;
    assert.equal(await zoneNames(url, key), "example.com,example.org");
  }
  assert.equal(READY.exec(real.output)![3], KEY);
  const taken = await launch(
    t,
    start("--port", READY.exec(demo.output)![2]),
    /error: port \d+ is in use/,
  );
  assert.deepEqual(await taken.closed, [1, null]);
});

test("`npm start -- --openapi` needs no configuration", async (t) => {
  const upstream = await startUpstream({});
  t.after(() => upstream.stop());
  upstream.on("/v1/a", () => Response.json("answer"));
  const file = descriptionFile({
    servers: [{ url: `${upstream.origin}/v1` }],
    paths: { "/a": { get: {} } },
  });
  const { output } = await launch(t, start("--port", "0", "--openapi", file), READY);
  assert.match(output, /api: 1 operation, 1 kB, at http/);
  const [, url, , key] = READY.exec(output)!;
  assert.equal(await execute(url, key, "(await api.request({ path: '/a' })).result"), "answer");
});

test("a bad configuration gets an error that names the cause", async () => {
  const source = (more: string, name = "api") =>
    `[sources.${name}]\nopenapi = ${JSON.stringify(DEMO_DESCRIPTION)}\n${more}\n`;
  const good = source('base_url = "https://api.example.com"');
  for (const [config, message] of [
    ["", /no source/],
    [`[access]\n${good}[access]`, /line 5, column 2: `access` is there twice/],
    ["plan = ", /line 1, column 8/],
    [`plan = "pro"\n${good}`, /`pro`, expected `free` or `paid`/],
    [`${good}basurl = "x"`, /line 4, column 1: unknown field `basurl`/],
    [`[limits]\nwall_seconds = 0\n${good}`, /wall_seconds is 0, and must be from 1 to 900/],
    [`[access]\nallow = ["me@example.com"]\n${good}`, /"user:EMAIL"/],
    [`[access]\nallow = ["user:me@example.com"]\n${good}`, /no source has `profile/],
    [source("", "my-api"), /line 1.*a variable in programs/],
    [source("", "spec"), /already means something/],
    [`${good}auth = "caller"`, /needs `profile = "cloudflare"`/],
    [`${good}auth = { bearer = "ghp_realValue" }`, /^(?!.*ghp_realValue).*name of a secret/s],
    [`${good}auth = "ghp_realValue"`, /^(?!.*ghp_realValue).*`auth` is "caller"/s],
    [`${good}auth = { bearer = "ACCESS_KEY" }`, /never sent upstream/],
    [`${good}allow = ["user:a"]`, /this source has none/],
    [source('profile = "cloudflare"'), /no usable server. Set `base_url`/],
    [
      `${good}auth = { basic = { username = "me", password = "hunter2" } }`,
      /^(?!.*hunter2).*name of a secret/s,
    ],
    [
      `${good}headers = { Authorization = "Bearer abc" }`,
      /^(?!.*abc).*does not belong in this file/s,
    ],
    [source('server_variables = { regoin = "eu" }'), /no server has the variable `regoin`/],
    [`${good}deny = ["/admin"]`, /a route is a method and a path/],
    [source('base_url = "https://a.example/v1"\ndeny = ["* /v1/admin"]'), /must leave out \/v1/],
    [source('base_url = "http://api.example.com"\nauth = { bearer = "A" }'), /unencrypted/],
  ] as const) {
    await assert.rejects(siteFor(config), { message }, config);
  }
  await siteFor(`\ufeff# Größe\r\n${good.replaceAll("\n", "\r\n")}`);
});

test("a description that cannot be used is refused with the reason", async (t) => {
  const upstream = await startUpstream({});
  t.after(() => upstream.stop());
  const operation = { paths: { "/a": { get: {} } } };
  upstream.on("/page", () => new Response("<!doctype html>"));
  upstream.on("/spec", () =>
    Response.json({ openapi: "3.1.0", servers: [{ url: "/v1" }], ...operation }),
  );
  const using = (openapi: string, limits = "") =>
    siteFor(`${limits}\n[sources.api]\nopenapi = ${JSON.stringify(openapi)}`);
  for (const [openapi, message] of [
    ["missing.json", /sources\.api: cannot use missing\.json: No such file/],
    [
      "http://127.0.0.1:9/spec?token=secret",
      /^(?!.*secret).*127\.0\.0\.1:9\/spec: the download failed.*refused/is,
    ],
    [`${upstream.origin}/none`, /download failed.*401/],
    [`${upstream.origin}/page`, /HTML/],
    [configFile('{"openapi": "3.0.0", "paths": ', "cut.json"), /not valid JSON: EOF.*line 1/],
    [configFile('{"name": "package"}', "other.json"), /not an OpenAPI description/],
    [configFile("404: Not Found", "text.yaml"), /not an OpenAPI description/],
    [configFile("openapi: 3.0.0\npaths:\n\t- [", "broken.yaml"), /not valid YAML.*line 3/s],
    [configFile('swagger: "1.2"', "old.yaml"), /version "1.2"/],
  ] as const) {
    await assert.rejects(using(openapi), { message });
  }
  await assert.rejects(
    using(DEMO_DESCRIPTION, "[limits]\ndescription_bytes = 2000"),
    /it has \d+ bytes, and the limit is 2000/,
  );
  const manifest = JSON.parse(
    readFileSync(join(await using(`${upstream.origin}/spec`), "manifest.txt"), "utf8"),
  );
  assert.equal(manifest.sources[0].servers.main, `${upstream.origin}/v1`);
});
