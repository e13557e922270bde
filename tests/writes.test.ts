// The record of writes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, ok } from "../demo/envelope.ts";
import { ZONE, never } from "./support/upstream.ts";
import { withMock } from "./support/worker.ts";

const { worker, upstream } = await withMock({
  config: "[limits]\nwall_seconds = 5\ncpu_units = 20000000",
});

const post = (path: string) => `cloudflare.request({ method: "POST", path: "${path}", body: {} })`;
const sentTo = (path: string) =>
  upstream.received.filter((request) => request.path === path).length;

test("a 429 that cannot be waited out lists the twelve deletions before it", async () => {
  const path = `/zones/${ZONE}/dns_records`;
  const thirteenth = `${path}/d05${"13".padStart(29, "0")}`;
  upstream.on(
    thirteenth,
    () => new Response("", { status: 429, headers: { "retry-after": "300" } }),
  );
  const code = `for (const { id } of await cloudflare.paginate({ path: "${path}" })) await cloudflare.request({ method: "DELETE", path: "${path}/" + id })`;
  const { notes } = await worker.failure("execute", code, /429.*Retry-After is 300/);
  assert.equal(notes.match(/^- DELETE \S+ → 200$/gm)!.length, 12);
  assert.ok(notes.endsWith(`Writes that the API refused:\n- DELETE ${thirteenth} → 429`));
});

test("logs and writes, with their ids, survive a throw and every limit", async () => {
  upstream.on("/make", () => ok({ id: "new-1" }));
  upstream.on("/batch", () => ok({ posts: [{ id: "a" }, { id: 2 }], deletes: [] }));
  for (const ending of [
    "throw new Error('late')",
    "for (;;);",
    "new Uint8Array(1e8)",
    "await new Promise(() => {})",
    "(function f() { f() })()",
  ]) {
    const { notes } = await worker.failure(
      "execute",
      `await ${post("/make")}; await ${post("/batch")}; console.log("made"); ${ending}`,
      /./,
    );
    assert.equal(
      notes,
      "Logs:\nmade\n\nCompleted writes:\n- POST /make → 200, id new-1\n- POST /batch → 200, id a, 2",
    );
  }
});

test("a write whose connection drops is not resent, and its outcome is unknown", async () => {
  upstream.on("/drop", () => Promise.reject(new Error("drop the connection")));
  const { notes } = await worker.failure("execute", post("/drop"), /outcome is unknown/);
  assert.match(notes, /outcome is unknown.*\n- POST \/drop$/);
  assert.equal(sentTo("/drop"), 1);
  const swallowed = await worker.call("execute", `await ${post("/drop")}.catch(() => {}); 1`);
  assert.match(swallowed.notes, /outcome is unknown/);
});

test("so is that of a write that gets a 5xx, or no answer in time", async () => {
  upstream.on("/gateway", () => new Response("", { status: 504 }));
  upstream.on("/stall", never);
  const { notes } = await worker.failure(
    "execute",
    `await ${post("/gateway")}.catch(() => {}); await ${post("/stall")}`,
    /Wall time/,
  );
  assert.match(
    notes,
    /^Writes whose outcome is unknown.*\n- POST \/gateway → 504\n- POST \/stall$/,
  );
  assert.equal(sentTo("/gateway"), 1);
});

test("writes that the program did not await are finished and listed", async () => {
  upstream.on("/slow", () => sleep(100).then(() => ok({ id: "s" })));
  upstream.on("/refuse", () => new ApiError(400, 1, "No").toResponse());
  const { text, notes } = await worker.call(
    "execute",
    `
    [1, 2].forEach(async () => { await cloudflare.request({ path: "/slow" }); await ${post("/slow")} });
    ${post("/refuse")}; ${post("/{id}")};
    return "done";`,
  );
  assert.equal(text, "done");
  assert.match(notes, /nothing awaited failed: Error: Not sent: `path` still has/);
  assert.match(notes, /nothing awaited failed: Error: POST \/refuse failed/);
  assert.match(
    notes,
    /Completed writes:\n(- POST \/slow → 200, id s\n){2}Writes that the API refused:\n- POST \/refuse → 400: No \(code 1\)$/,
  );
});

test("after a failure, writes in flight are awaited and queued ones are not sent", async () => {
  upstream.on("/slow", () => sleep(200).then(() => ok(null)));
  upstream.on("/refuse", () => new ApiError(400, 1, "No").toResponse());
  const { notes } = await worker.failure(
    "execute",
    `await Promise.all([${post("/refuse")}, ...Array.from({ length: 9 }, () => ${post("/slow")})])`,
    /No \(code 1\)/,
  );
  assert.equal(sentTo("/slow"), 5);
  assert.match(
    notes,
    /^Completed writes:\n(- POST \/slow → 200\n){5}.*refused:\n.*\nWrites that were not sent:(\n- POST \/slow){4}$/,
  );
});

test("several creations on one path are told apart by name", async () => {
  upstream.on("/make", async (request) =>
    (await request.json()).name === "a"
      ? ok({ id: "1" })
      : new ApiError(400, 9, "Exists").toResponse(),
  );
  const { notes } = await worker.call(
    "execute",
    `await Promise.allSettled(["a", "b"].map((name) => cloudflare.request({ method: "POST", path: "/make", body: { name } }))); 1`,
  );
  assert.match(notes, /"a" → 200, id 1\n.*\n- POST \/make "b" → 400: Exists \(code 9\)$/);
});

test("a script that returns nothing runs to its end, and a result that came too early says so", async () => {
  upstream.on("/a", () => ok(null));
  await worker.call(
    "execute",
    `async function main() { await new Promise((wake) => setTimeout(wake, 30)); await ${post("/a")} }\nmain(); console.log("started")`,
  );
  assert.equal(sentTo("/a"), 1);
  const early = await worker.call(
    "execute",
    "const out = []; [1].forEach(async () => out.push(await cloudflare.request({ path: '/a' }))); out",
  );
  assert.deepEqual([early.text, /`await` missing/.test(early.notes)], ["[]", true]);
});

test("a helper that the program left unused is never run", async () => {
  for (const rest of [
    "const zones = await cloudflare.request({ path: '/zones' })",
    "const zones = cloudflare.paginate({ path: '/zones' })",
  ]) {
    await worker.call("execute", `async function main() { await ${post("/a")} }\n${rest}`);
  }
  await worker.call("execute", `const remove = (id) => ${post("/a")}`);
  assert.equal(sentTo("/a"), 0);
});

test("code left waiting on a timer or a slow read is reported", async () => {
  upstream.on("/stall", never);
  assert.match(
    (await worker.call("execute", `setTimeout(() => ${post("/a")}, 4000); 1`)).notes,
    /timer was still set/,
  );
  assert.match(
    (
      await worker.call(
        "execute",
        `cloudflare.request({ path: "/stall" }).then(() => ${post("/a")}); 1`,
      )
    ).notes,
    /read was still pending/,
  );
  assert.equal(sentTo("/a"), 0);
});
