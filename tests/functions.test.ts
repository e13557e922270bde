// The example Worker, whose source is Rust functions. `npm run test:package` builds it outside this checkout.
import { join } from "node:path";
import { test } from "node:test";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { EXAMPLE, buildSite, temporaryFolder } from "../scripts/lib/build.ts";
import { checkNotesWorker } from "./support/notes-worker.ts";
import { TestWorker } from "./support/worker.ts";

test("a Worker of under 60 lines has both tools, sign-in and the module", async () => {
  assert.ok(readFileSync(join(EXAMPLE.folder, "src", "lib.rs"), "utf8").split("\n").length < 60);
  const site = temporaryFolder();
  await buildSite(join(EXAMPLE.folder, "codemode.toml"), site, undefined, EXAMPLE.worker);
  await checkNotesWorker(site, EXAMPLE.folder);
});

test("a source of functions that the Worker lacks stops it from starting", async () => {
  await assert.rejects(
    TestWorker.start("[sources.notes]\nfunctions = true"),
    /registers none under that name/,
  );
});
