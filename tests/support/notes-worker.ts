// What the example Worker must do, however it has been built.
import assert from "node:assert/strict";
import { join } from "node:path";
import { serve } from "../../scripts/lib/serve.ts";
import { saveModule, typeCheck } from "./module.ts";
import { connect } from "./oauth.ts";
import { KEY, TestWorker } from "./worker.ts";

export async function checkNotesWorker(site: string, project: string): Promise<void> {
  const options = { wranglerConfig: join(project, "wrangler.toml"), handleStructuredLogs() {} };
  const worker = new TestWorker(await serve(site, { ACCESS_KEY: KEY }, options));
  try {
    const { text } = await worker.call(
      "search",
      'codemode.describe(codemode.search("write a note")[0])',
    );
    assert.match(text, /notes\.save_note\(\{\n title: string\n text: string \/\/ In Markdown\./);
    const note = { title: "a", text: "b" };
    const saved = await worker.call(
      "execute",
      `await notes.save_note(${JSON.stringify(note)}); return notes.get_note({title: "a"})`,
    );
    assert.deepEqual(
      [JSON.parse(saved.text), saved.notes],
      [note, 'Completed writes:\n- notes.save_note "a"'],
    );
    await worker.failure(
      "execute",
      "notes.get_note({title: 1})",
      /invalid input: invalid type: integer/,
    );

    const { access_token: token } = await connect(worker, { "access.notes": "read" });
    const reading =
      "[await notes.get_note({title: 'z'}), await notes.save_note({}).catch(e => e.message)]";
    assert.match(
      (await worker.call("execute", reading, { token })).text,
      /^\[null,.*needs the scope notes:write/,
    );

    const path = await saveModule(worker);
    await typeCheck([path]);
    process.env.AGENT_GATEWAY_TOKEN = token;
    assert.deepEqual(await (await import(path)).codemode.notes_get_note({ title: "a" }), note);
  } finally {
    await worker.stop();
  }
}
