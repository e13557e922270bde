// The examples in the README and the manual.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { checkConfig, temporaryFolder } from "../scripts/lib/build.ts";
import { ROOT } from "../scripts/lib/process.js";
import { configFile } from "./support/commands.ts";
import { mcpSource, modern, serveMcp, tool } from "./support/mcp.ts";
import { typeCheck } from "./support/module.ts";
import { KEY, cloudflareSource, withMock } from "./support/worker.ts";

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");
const pages = globSync(["*.md", "docs/*.md"], { cwd: ROOT });
const blocks = (language: string): string[] => {
  const found = pages.flatMap((page) => [
    ...read(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm")),
  ]);
  assert.ok(found.length > 0);
  return found.map(([, code]) => code);
};

const tracker = await serveMcp((_, message) => modern(message, [tool("create_issue")]));
const { worker } = await withMock({ config: mcpSource("tracker", tracker.url) });
after(tracker.stop);

test("each configuration is accepted", async () => {
  for (const toml of blocks("toml")) {
    await checkConfig(
      configFile(
        toml.includes("[sources.cloudflare]")
          ? toml
          : toml + cloudflareSource("https://api.example.com"),
      ),
    );
  }
});

test("each program runs", async () => {
  for (const code of blocks("js")) {
    const { isError, text } = await worker.call("execute", code);
    assert.equal(isError, false, text);
  }
});

test("each `curl` succeeds, and each script over the module compiles and runs", async () => {
  const options = {
    cwd: temporaryFolder(),
    env: { ...process.env, KEY, AGENT_GATEWAY_TOKEN: KEY },
  };
  for (const commands of blocks("sh").filter((block) => block.includes("curl"))) {
    const local = commands.replaceAll("http://127.0.0.1:8790", worker.mcp.origin);
    const { stdout } = await promisify(execFile)("sh", ["-ec", local], options);
    assert.match(stdout, commands.includes(" -o ") ? /^$/ : /example\.org/);
  }
  for (const script of blocks("ts")) {
    writeFileSync(join(options.cwd, "script.mts"), script);
    await typeCheck([join(options.cwd, "script.mts")]);
    assert.match((await promisify(execFile)("node", ["script.mts"], options)).stdout, /\w/);
  }
});

test("each `npm` command exists, and each line of Rust is in code that is compiled and run", () => {
  const { scripts } = JSON.parse(read("package.json"));
  for (const [, name] of pages
    .map(read)
    .join()
    .matchAll(/npm run (\w+)/g))
    assert.ok(name in scripts, name);
  const tested = read("examples/notes-worker/src/lib.rs") + read("crates/catalog/src/typed/mod.rs");
  for (const line of blocks("rust").join("").split("\n"))
    assert.ok(tested.includes(line.trim()), line);
});

test("the log line has the keys that are shown", async () => {
  await worker.call(
    "execute",
    'cloudflare.request({method: "DELETE", path: "/zones/1/dns_records/2"})',
  );
  while (!worker.logs.at(-1)?.includes("DELETE"))
    await new Promise((resolve) => setTimeout(resolve, 10));
  const keys = (json: string) => json.match(/"\w+"(?=:)/g);
  assert.deepEqual(keys(worker.logs.at(-1)!), keys(blocks("json")[0]));
});

test("each link leads to a file and a heading", () => {
  const anchor = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .trim()
      .replaceAll(" ", "-");
  for (const page of pages) {
    for (const [link, file, wanted] of read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      assert.ok(existsSync(join(ROOT, target)), `${page}: ${link}`);
      if (wanted)
        assert.ok(
          read(target)
            .match(/^#+ .*/gm)!
            .map(anchor)
            .includes(wanted),
          `${page}: ${link}`,
        );
    }
  }
});
