// Replies in Cloudflare's form.

export class ApiError extends Error {
  status: number;
  code: number;

  constructor(status: number, code: number, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }

  toResponse(): Response {
    const errors = [{ code: this.code, message: this.message }];
    return Response.json(
      { success: false, errors, messages: [], result: null },
      { status: this.status },
    );
  }
}

export function ok(result: unknown, resultInfo?: object): Response {
  return Response.json({
    success: true,
    errors: [],
    messages: [],
    result,
    result_info: resultInfo,
  });
}

export function page(items: unknown[], query: URLSearchParams, largest = 50): Response {
  const number = Number(query.get("page") ?? 1);
  const size = Math.min(Number(query.get("per_page") ?? 20), largest);
  const result = items.slice((number - 1) * size, number * size);
  return ok(result, {
    page: number,
    per_page: size,
    count: result.length,
    total_count: items.length,
    total_pages: Math.ceil(items.length / size),
  });
}

export function found<T>(item: T | undefined, what: string, code: number): T {
  if (item === undefined) throw new ApiError(404, code, `${what} not found`);
  return item;
}

/** What a route's handler is given. `params` has the values of its path's placeholders. */
export interface Call {
  request: Request;
  query: URLSearchParams;
  params: Record<string, string>;
  json(): Promise<any>;
}

/** By method and path template. */
export type Routes = Record<string, (call: Call) => Response | Promise<Response>>;

/** Makes ids like Cloudflare's, the same on every run. */
export function idSequence(prefix: string): () => string {
  let count = 0;
  return () => prefix + `${++count}`.padStart(32 - prefix.length, "0");
}
