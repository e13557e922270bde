// A small stand-in for Cloudflare's API, with made-up data in memory. It is never deployed.
import { ApiError, type Routes, ok, page } from "./envelope.ts";
import type { Handler } from "./http.ts";
import { storageRoutes } from "./storage.ts";
import { zoneRoutes } from "./zones.ts";

/** Whose a token is. An account's token has no `user`. */
export interface Holder {
  tokenId: string;
  user?: { id: string; email: string };
  accounts: { id: string; name: string }[];
}

export const DEMO_ACCOUNT = { id: "acc00000000000000000000000000001", name: "Demo account" };
export const DEMO_USER: Holder = {
  tokenId: "70c00000000000000000000000000001",
  user: { id: "05e00000000000000000000000000001", email: "demo@example.com" },
  accounts: [DEMO_ACCOUNT],
};

const refusal = () => new ApiError(403, 9109, "Unauthorized to access requested resource");

function identityRoutes({ tokenId, user, accounts }: Holder): Routes {
  const only = (isAllowed: boolean, result: unknown) => {
    if (!isAllowed) throw refusal();
    return ok(result);
  };
  const token = { id: tokenId, status: "active" };
  return {
    "GET /user": () => only(user !== undefined, user),
    "GET /user/tokens/verify": () => only(user !== undefined, token),
    "GET /accounts": ({ query }) => page(accounts, query),
    "GET /accounts/{account_id}/tokens/verify": () => only(user === undefined, token),
  };
}

function match(template: string, route: string): Record<string, string> | undefined {
  const pattern = new RegExp(`^${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`);
  const matched = pattern.exec(route);
  if (!matched) return undefined;
  return Object.fromEntries(
    Object.entries(matched.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]),
  );
}

/** `holders` has each token that the API accepts. */
export function demoApi(holders: Record<string, Holder>): Handler {
  const shared = { ...zoneRoutes(DEMO_ACCOUNT), ...storageRoutes() };

  async function handle(request: Request): Promise<Response> {
    const token = request.headers.get("authorization")?.replace(/^Bearer /, "") ?? "";
    if (!Object.hasOwn(holders, token)) throw new ApiError(401, 10000, "Authentication error");
    const holder = holders[token];
    const { pathname, searchParams: query } = new URL(request.url);
    const route = `${request.method} ${pathname.replace(/^\/client\/v4/, "")}`;
    const json = () =>
      request.json().catch(() => {
        throw new ApiError(400, 6007, "Malformed JSON in request body");
      });
    for (const [template, respond] of Object.entries({ ...identityRoutes(holder), ...shared })) {
      const params = match(template, route);
      if (!params) continue;
      if (params.account_id && !holder.accounts.some(({ id }) => id === params.account_id))
        throw refusal();
      return respond({ request, query, params, json });
    }
    throw new ApiError(404, 7000, "No route for that URI");
  }

  return (request) =>
    handle(request).catch((error) =>
      (error instanceof ApiError ? error : new ApiError(400, 1004, `${error}`)).toResponse(),
    );
}
