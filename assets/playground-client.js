// The playground as an ordinary MCP client: it registers, signs in with PKCE, and posts to /mcp.
const VERSION = "2026-07-28";
const REDIRECT_URI = `${location.origin}/playground`;
const RESOURCE = `${location.origin}/mcp`;

/** Kept for this tab alone. @param {"pending" | "tokens"} name */
const recall = (name) => JSON.parse(sessionStorage.getItem(name) ?? "null");
/** @type {(name: "pending" | "tokens", value: object) => void} */
const keep = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));

/** @param {ArrayBuffer | Uint8Array} bytes */
const base64url = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** @param {Response} response */
async function jsonOf(response) {
  const json = await response.json().catch(() => ({}));
  if (response.ok && !json.error) return json;
  throw new Error(
    json.error_description ?? json.error?.message ?? `The Worker answered ${response.status}.`,
  );
}

/** @param {Record<string, string>} fields With `client_id`. */
async function getTokens(fields) {
  const body = new URLSearchParams({ ...fields, resource: RESOURCE });
  keep("tokens", {
    ...(await jsonOf(await fetch("/token", { method: "POST", body }))),
    client_id: fields.client_id,
  });
}

export const isSignedIn = () => recall("tokens") !== null;

export async function signIn() {
  const body = JSON.stringify({
    client_name: "Playground",
    redirect_uris: [REDIRECT_URI],
    token_endpoint_auth_method: "none",
  });
  const { client_id } = await jsonOf(await fetch("/register", { method: "POST", body }));
  const [state, code_verifier] = [random(), random()];
  keep("pending", { client_id, state, code_verifier });
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(code_verifier));
  const query = new URLSearchParams({
    response_type: "code",
    client_id,
    state,
    redirect_uri: REDIRECT_URI,
    resource: RESOURCE,
    code_challenge: base64url(digest),
    code_challenge_method: "S256",
  });
  location.assign(`/authorize?${query}`);
}

/** Redeems the code, if the person has just come back with one. */
export async function finishSignIn() {
  const [query, pending] = [new URLSearchParams(location.search), recall("pending")];
  history.replaceState(null, "", REDIRECT_URI);
  if (!pending || query.get("state") !== pending.state) return;
  sessionStorage.removeItem("pending");
  const code = query.get("code");
  if (!code) throw new Error(query.get("error_description") ?? "You were not signed in.");
  const { client_id, code_verifier } = pending;
  await getTokens({
    grant_type: "authorization_code",
    client_id,
    code,
    code_verifier,
    redirect_uri: REDIRECT_URI,
  });
}

export async function signOut() {
  const { client_id, refresh_token } = recall("tokens");
  sessionStorage.removeItem("tokens");
  await fetch("/revoke", {
    method: "POST",
    body: new URLSearchParams({ client_id, token: refresh_token }),
  });
}

/**
 * @param {string} path
 * @param {{ method?: string, body?: string, headers?: object }} [init]
 */
async function authorized(path, init = {}) {
  const send = () =>
    fetch(path, {
      ...init,
      headers: { ...init.headers, authorization: `Bearer ${recall("tokens").access_token}` },
    });
  const response = await send();
  if (response.status !== 401) return jsonOf(response);
  const { client_id, refresh_token } = recall("tokens");
  try {
    await getTokens({ grant_type: "refresh_token", client_id, refresh_token });
  } catch {
    sessionStorage.removeItem("tokens");
    throw new Error("Your sign-in has ended. Sign in again.");
  }
  return jsonOf(await send());
}

/**
 * @typedef {object} Source
 * @property {string} name
 * @property {"openapi" | "mcp" | "functions"} kind
 * @property {"cloudflare" | null} profile
 * @property {string} host
 * @property {string} access
 * @property {number | null} operations
 * @property {number | null} bytes
 * @property {number | null} refreshed_ms
 * @property {string | null} connect A link, if the person may have to connect their account.
 * @property {string | null} problem
 */

/** @returns {Promise<Source[]>} */
export const listSources = () => authorized("/sources");

/**
 * @param {string} name
 * @param {object} args
 */
export async function callTool(name, args) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "codemode/usage": true,
  };
  const { result } = await authorized("/mcp", {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "mcp-protocol-version": VERSION,
      "mcp-method": "tools/call",
      "mcp-name": name,
    },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name, arguments: args, _meta },
    }),
  });
  return result;
}
