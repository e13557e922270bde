// Real Chromium, which can reach nothing but loopback.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, after } from "node:test";
import { type BrowserContextOptions, type Page, chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
after(() => browser.close());
const axe = readFileSync(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8");

export async function newPage(t: TestContext, options?: BrowserContextOptions): Promise<Page> {
  const context = await browser.newContext(options);
  t.after(() => context.close());
  // The provider's own pages ask for a web font.
  await context.route(
    (url) => url.hostname !== "127.0.0.1",
    (route) => route.abort(),
  );
  return context.newPage();
}

/** Checks that a page is accessible and fits its window. With `SCREENSHOTS`, also saves a picture. */
export async function checkLook(page: Page, name: string): Promise<void> {
  await page.evaluate(axe);
  assert.deepEqual(
    await page.evaluate(
      "axe.run().then(({ violations }) => violations.map(({ id, nodes }) => id + nodes[0].html))",
    ),
    [],
    name,
  );
  assert.equal(
    await page.evaluate("document.documentElement.scrollWidth"),
    page.viewportSize()!.width,
    name,
  );
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}
