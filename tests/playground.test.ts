// The landing page and the playground, in Chromium.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { Page } from "playwright-core";
import { DEMO_USER } from "../demo/api.ts";
import { checkLook, newPage } from "./support/browser.ts";
import { manyTools, mcpSource, modern, serveMcp } from "./support/mcp.ts";
import { startUpstream } from "./support/upstream.ts";
import { KEY, OPERATOR_TOKEN, TestWorker, cloudflareSource } from "./support/worker.ts";

const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER });
const crm = await serveMcp((_, message) => modern(message, manyTools(0, 42)));
const worker = await TestWorker.start(
  cloudflareSource(upstream.origin) +
    mcpSource("crm", crm.url) +
    mcpSource("mail", crm.url, 'auth = "oauth"'),
);
after(() => Promise.all([worker.stop(), upstream.stop(), crm.stop()]));
const { origin } = worker.mcp;

async function signIn(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByLabel("Connect my account").uncheck();
  await page.getByLabel("Access key").fill(KEY);
  await page.getByRole("button", { name: "Approve" }).click();
  await page.getByRole("cell", { name: "crm" }).waitFor();
}

/** Does something that runs a program, and returns what the result's pane then shows. */
async function resultOf(page: Page, act: () => Promise<void>): Promise<string> {
  await page.evaluate('document.querySelector("#figures").textContent = ""');
  await act();
  await page
    .getByRole("status")
    .getByText("tokens")
    .or(page.getByRole("status").getByText("1 token"))
    .waitFor();
  return (await page.locator("#result").textContent())!;
}

test("the landing page has the MCP URL, and a snippet to copy for each client", async (t) => {
  const page = await newPage(t, { permissions: ["clipboard-read", "clipboard-write"] });
  await page.goto(origin);
  for (const client of ["Claude", "Claude Code", "ChatGPT", "Codex", "Cursor", "VS Code"]) {
    const section = page.locator("details", { has: page.getByText(client, { exact: true }) });
    await section.locator("summary").click();
    await section.getByRole("button", { name: "Copy" }).click();
    await section.getByRole("button", { name: "Copied" }).waitFor();
    const copied = await page.evaluate<string>("navigator.clipboard.readText()");
    assert.ok(
      copied.includes(worker.mcp.href) && copied === (await section.locator("pre").textContent()),
      client,
    );
  }
  assert.doesNotMatch(await page.content(), /crm/, "it names no source");
});

test("the playground is a client like any other, and every example runs", async (t) => {
  const page = await newPage(t);
  const [paths, errors] = [new Set<string>(), [] as unknown[]];
  page.on(
    "request",
    (request) => request.resourceType() === "fetch" && paths.add(new URL(request.url()).pathname),
  );
  page.on("pageerror", (error) => errors.push(error));
  assert.equal((await fetch(`${origin}/sources`)).status, 401);
  await page.goto(`${origin}/playground`);
  await signIn(page);
  assert.match(
    (await page.locator("#sources").innerText()).replaceAll("\t", "|"),
    /^cloudflare\|OpenAPI at 127\.0\.0\.1\|read\|21 operations, \d+ kB\|when deployed\|Ready\ncrm\|MCP.*42 tools.*\d:\d\d.*Ready\nmail.*Connect your account/,
  );

  const examples = await page.locator("#examples button").all();
  assert.equal(examples.length, 6);
  for (const example of examples) {
    const result = await resultOf(page, () => example.click());
    assert.match(
      (await page.getByRole("status").textContent())!,
      /^Done · about \d+ tokens? · \d+ ms · [\d,]+ CPU units/,
      result,
    );
  }
  assert.match(await page.locator("#notes").innerText(), /TypeScript runs too/);
  await resultOf(page, () => page.getByRole("button", { name: "each zone" }).click());
  assert.match(
    await page.locator("#calls").innerText(),
    /cloudflare\tGET\t\/zones\/\{zone_id\}\/dns_records\t200/,
  );

  const run = (code: string) =>
    resultOf(
      page,
      async () => (
        await page.getByLabel("Program").fill(code),
        page.keyboard.press("Control+Enter")
      ),
    );
  assert.equal(await run('"<img src=x onerror=alert(1)>"'), "<img src=x onerror=alert(1)>");
  assert.match(await run("[2n ** 64n]"), /18446744073709551616/);
  assert.match(await run("nope"), /ReferenceError/);
  await page.getByLabel("Program").fill('cloudflare.request({method: "DELETE", path: "/zones/1"})');
  await page.getByRole("button", { name: "Run", exact: true }).click();
  assert.match((await page.getByRole("alert").textContent())!, /needs the scope cloudflare:write/);

  await page.reload();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("button", { name: "Sign in" }).waitFor();
  assert.deepEqual(
    [[...paths].toSorted(), errors],
    [["/mcp", "/register", "/revoke", "/sources", "/token"], []],
  );
});

test("these pages are accessible and fit a phone, in light and dark", async (t) => {
  for (const [colorScheme, width] of [
    ["light", 1100],
    ["dark", 340],
  ] as const) {
    const page = await newPage(t, { colorScheme, viewport: { width, height: 700 } });
    await page.goto(origin);
    await checkLook(page, `home-${colorScheme}`);
    await page.getByRole("link", { name: "playground" }).click();
    await signIn(page);
    await resultOf(page, () => page.getByRole("button", { name: "each zone" }).click());
    await checkLook(page, `playground-${colorScheme}`);
    await page.getByRole("link", { name: "Connect your account" }).click();
    await checkLook(page, `connect-${colorScheme}`);
  }
});
