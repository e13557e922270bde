// A real OAuth server, `oidc-provider`, in the place of Cloudflare's.
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { listen } from "../../demo/http.ts";

const SCOPES = {
  "zone.read": "Zone Read",
  "dns.read": "DNS Read",
  "dns.write": "DNS Write",
  "workers-scripts.write": "Workers Scripts Write",
};
export const CLIENT_SECRET = "the-workers-client-secret";

/** Tokens rotate, and expire on time. */
export const strictSettings = (state: { tokenSeconds: number }) => ({
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: {
    AccessToken: () => state.tokenSeconds,
    RefreshToken: 3600,
    Grant: 3600,
    Session: 3600,
    Interaction: 600,
  },
  findAccount: (_: unknown, accountId: string) => ({
    accountId,
    claims: () => ({ sub: accountId }),
  }),
});

/** It listens at once, and answers after `serveFor`, as its client needs the Worker's URL. */
export async function startProvider() {
  const server = createServer();
  const origin = await listen(server);
  const state = { tokenSeconds: 3600, refreshes: 0, provider: undefined as any };
  return Object.assign(state, {
    origin,
    config: `
[sign_in.cloudflare]
client_id = "worker"
client_secret = "OAUTH_SECRET"
authorize_url = "${origin}/auth"
token_url = "${origin}/token"
scopes = { ${Object.entries(SCOPES)
      .map(([id, name]) => `"${id}" = "${name}"`)
      .join(", ")} }
`,
    serveFor(workerOrigin: string) {
      state.provider = new Provider(origin, {
        clients: [
          {
            client_id: "worker",
            client_secret: CLIENT_SECRET,
            redirect_uris: [`${workerOrigin}/callback`],
            grant_types: ["authorization_code", "refresh_token"],
          },
        ],
        scopes: [
          "user-details.read",
          "account-settings.read",
          "offline_access",
          ...Object.keys(SCOPES),
        ],
        pkce: { required: () => true },
        // As Cloudflare does. It ends the grant if a rotated token is used again.
        issueRefreshToken: () => true,
        expiresWithSession: () => false,
        ...strictSettings(state),
      });
      state.provider.on(
        "grant.success",
        ({ oidc }: any) => (state.refreshes += Number(oidc.params.grant_type === "refresh_token")),
      );
      server.on("request", state.provider.callback());
    },
    /** What the provider knows of a request's bearer token, if that is still good. */
    tokenOf: (headers: Headers) =>
      state.provider.AccessToken.find(headers.get("authorization")!.replace("Bearer ", "")),
    stop: () => server.close().closeAllConnections(),
  });
}
