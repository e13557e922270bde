// What the typed module also needs if any of its members streams.
import {
  __codemode_decode,
  __codemode_failure,
  __codemode_parse,
  __codemode_send,
} from "./calls.ts";
export { __codemode_call_stream };
// The module's text starts here.

/** What a streaming tool yields before its result. */
export interface CodemodeProgress {
  progress: number;
  total?: number;
  message?: string;
}

/** The lines of a body, the last of them even if nothing ends it. */
async function* __codemode_lines(response: Response): AsyncGenerator<string> {
  const [reader, decoder] = [response.body!.getReader(), new TextDecoder()];
  let [line, afterReturn] = ["", false];
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const text = decoder.decode(read.value, { stream: true });
      const [first, ...rest] = (afterReturn ? text.replace(/^\n/, "") : text).split(/\r\n|\r|\n/);
      if (text) afterReturn = text.endsWith("\r");
      line += first;
      for (const next of rest) {
        yield line;
        line = next;
      }
    }
    if ((line += decoder.decode())) yield line;
  } finally {
    await reader.cancel().catch(() => {});
  }
}

/** Each event's name and data. Every line of NDJSON is one. */
async function* __codemode_events(response: Response): AsyncGenerator<[string, string]> {
  const isLines = !response.headers.get("content-type")?.includes("event-stream");
  let [event, data] = ["", [] as string[]];
  for await (const line of __codemode_lines(response)) {
    const [, field, value = ""] = /^([^:]*)(?:: ?([^]*))?/.exec(line)!;
    if (isLines) yield ["", line];
    else if (field === "data") data.push(value);
    else if (field === "event") event = value;
    else if (line === "") {
      yield [event, data.join("\n")];
      [event, data] = ["", []];
    }
  }
  yield [event, data.join("\n")];
}

const __codemode_is_stream = (response: Response): boolean =>
  /event-stream|ndjson|jsonl/.test(response.headers.get("content-type") ?? "");

async function* __codemode_items(name: string, reply: Promise<Response>): AsyncGenerator<unknown> {
  const response = await reply;
  if (!__codemode_is_stream(response)) return yield await __codemode_decode(response);
  for await (const [event, data] of __codemode_events(response)) {
    if (data.trim() === "[DONE]") return;
    if (event === "error") throw __codemode_failure(name, response.status, data);
    if (data.trim()) yield __codemode_parse(data);
  }
  // The Worker always ends a whole stream with [DONE], and says so.
  if (response.headers.has("codemode-result")) throw new Error(`the stream of ${name} broke off`);
}

/** Iterating gives the items as they arrive. Awaiting gives them all, or a reply that is no stream. */
function __codemode_call_stream(name: string, input: unknown): any {
  const reply = __codemode_send(name, input, "text/event-stream, application/x-ndjson");
  // Whoever iterates or awaits gets the error.
  reply.catch(() => {});
  const items = __codemode_items(name, reply);
  async function collect(): Promise<unknown> {
    const all = [];
    for await (const item of items) all.push(item);
    return __codemode_is_stream(await reply) ? all : all[0];
  }
  let whole: any;
  const lazily =
    (method: "then" | "catch" | "finally") =>
    (...handlers: any[]) =>
      (whole ??= collect())[method](...handlers);
  return {
    [Symbol.asyncIterator]: () => items,
    // oxlint-disable-next-line unicorn/no-thenable
    then: lazily("then"),
    catch: lazily("catch"),
    finally: lazily("finally"),
  };
}
