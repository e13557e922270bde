// The typed module's runtime. It needs only `fetch`.
declare const __codemode_base: string;
export {
  __codemode_call,
  __codemode_decode,
  __codemode_failure,
  __codemode_parse,
  __codemode_send,
};
// The module's text starts here.

export type CodemodeBytes = Blob | ArrayBuffer | ArrayBufferView;

export interface CodemodeReply<Result> {
  success: boolean;
  status: number;
  headers: Record<string, string>;
  result: Result;
}

export interface CodemodeCloudflareReply<Result> extends CodemodeReply<Result> {
  errors: Array<{ code?: number; message: string; [key: string]: unknown }>;
  messages: Array<unknown>;
  result_info?: {
    page?: number;
    per_page?: number;
    count?: number;
    total_count?: number;
    total_pages?: number;
    cursor?: string;
    [key: string]: unknown;
  };
}

/** What a failed call throws. `status` is the source's own, if it answered. */
export interface CodemodeError extends Error {
  status?: number;
  method?: string;
  path?: string;
  headers?: Record<string, string>;
  errors?: Array<unknown>;
  body?: unknown;
  content?: Array<unknown>;
}

export type CodemodeFetch = (url: string, init: RequestInit) => Promise<Response>;

let __codemode_fetch: CodemodeFetch = (url, init) => fetch(url, init);

/** Replaces the `fetch` that every call uses. */
export function setCodemodeFetch(replacement: CodemodeFetch): void {
  __codemode_fetch = replacement;
}

function __codemode_base64(bytes: Uint8Array): string {
  let binary = "";
  for (let start = 0; start < bytes.length; start += 0x2000) {
    binary += String.fromCharCode(...bytes.subarray(start, start + 0x2000));
  }
  return btoa(binary);
}

/**
 * Turns what JSON would lose into what `/call` takes, or refuses it.
 * Bytes can be the body, one of its fields, or an item of such a field.
 */
async function __codemode_encode(value: any, path: (string | number)[] = []): Promise<unknown> {
  const refuse = (what: string) => new TypeError(`Not sent: \`${path.join(".")}\` is ${what}`);
  if (typeof value === "bigint") return (JSON as any).rawJSON(`${value}`);
  if (typeof value === "function") throw refuse("a function");
  if (typeof value === "number" && !Number.isFinite(value)) throw refuse(`${value}`);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Promise) throw refuse("a promise. Is an `await` missing?");
  const isBody = path.length === 1 && path[0] === "body";
  if (value instanceof URLSearchParams) {
    if (!isBody) return `${value}`;
    value = new Blob([`${value}`], { type: "application/x-www-form-urlencoded" });
  }
  const isVector = value instanceof Float32Array || value instanceof Float64Array;
  if (Array.isArray(value) || value instanceof Set || (isVector && !isBody)) {
    const items = Array.from(value as Iterable<unknown>);
    return Promise.all(items.map((item, index) => __codemode_encode(item, [...path, index])));
  }
  if (value instanceof FormData && isBody) {
    const entries: Promise<unknown>[] = [];
    value.forEach((item, name) => entries.push(Promise.all([name, __codemode_encode(item, path)])));
    return { $form: await Promise.all(entries) };
  }
  if (
    value instanceof Blob ||
    value instanceof ArrayBuffer ||
    ArrayBuffer.isView(value) ||
    value instanceof FormData
  ) {
    const shape = path.map((key) => typeof key).join();
    if (
      path[0] !== "body" ||
      value instanceof FormData ||
      !"string,string,number".startsWith(shape)
    ) {
      throw refuse("binary, which JSON cannot hold. Make it the whole body, or use FormData");
    }
    const $base64 = __codemode_base64(new Uint8Array(await new Blob([value as any]).arrayBuffer()));
    return { $base64, name: (value as any).name, type: (value as any).type || undefined };
  }
  if (typeof value.toJSON === "function") return value;
  const isMap = value instanceof Map || value instanceof Headers;
  const entries = Object.entries(isMap ? Object.fromEntries(value as any) : value);
  const encoded = entries.map(async ([key, item]) => [
    key,
    await __codemode_encode(item, [...path, key]),
  ]);
  return Object.fromEntries(await Promise.all(encoded));
}

/** An integer too large for a number becomes a BigInt. */
function __codemode_parse(json: string): any {
  const exactly = (_key: string, value: unknown, context?: { source: string }) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context!.source)
      : value;
  return JSON.parse(json, /(^|[:,[])\s*-?\d{16}/.test(json) ? exactly : undefined);
}

/** `text` is `{error}`, unless something on the way has answered in the Worker's place. */
function __codemode_failure(name: string, status: number, text: string): CodemodeError {
  try {
    const { error } = __codemode_parse(text);
    if (typeof error.message === "string") return Object.assign(new Error(error.message), error);
  } catch {}
  return new Error(`codemode ${name} failed ${status}: ${text}`);
}

async function __codemode_send(name: string, input: unknown, accept: string): Promise<Response> {
  const token = (globalThis as any).process?.env?.AGENT_GATEWAY_TOKEN;
  const response = await __codemode_fetch(`${__codemode_base}/call/${encodeURIComponent(name)}`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept,
      "mcp-caller": "code-execution",
      ...(token ? { authorization: `Bearer ${token}` } : {}),
    },
    body: JSON.stringify(await __codemode_encode(input ?? {})),
  });
  if (!response.ok) throw __codemode_failure(name, response.status, await response.text());
  return response;
}

function __codemode_text(this: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(this);
  } catch {
    return this.join();
  }
}

async function __codemode_decode(response: Response): Promise<any> {
  const value = __codemode_parse(await response.text());
  if (response.headers.get("codemode-result") === "bytes") {
    value.result = Uint8Array.from(atob(value.result.$base64), (byte) => byte.charCodeAt(0));
    // As in the sandbox: a stored text often comes as bytes.
    Object.defineProperty(value.result, "toString", { value: __codemode_text });
  }
  return value;
}

async function __codemode_call(name: string, input: unknown): Promise<any> {
  return __codemode_decode(await __codemode_send(name, input, "application/json"));
}
