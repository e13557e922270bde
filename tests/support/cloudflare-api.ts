// A stand-in for the part of Cloudflare's API that `wrangler deploy` uses.
import { createServer } from "node:http";
import { listen, nodeHandler } from "../../demo/http.ts";

const ACCOUNT = "0123456789abcdef0123456789abcdef";

export async function startCloudflareApi() {
  const state = {
    /** The last upload's metadata and modules. */
    worker: undefined as { metadata: any; modules: Map<string, Buffer> } | undefined,
    secrets: new Map<string, string>(),
    namespaces: [] as { id: string; title: string }[],
    /** Each asset's hash by its path, and its content by its hash. */
    manifest: {} as Record<string, { hash: string }>,
    contents: new Map<string, Buffer>(),
    /** A route that answers 403. */
    refused: undefined as RegExp | undefined,
    unknown: [] as string[],
  };
  const failure = (status: number, code: number, message: string) =>
    Response.json({ success: false, errors: [{ code, message }], result: null }, { status });
  const ofWorker = (result: () => unknown) => () =>
    state.worker ? result() : failure(404, 10007, "This Worker does not exist on your account.");
  const bindings = () =>
    state.worker!.metadata.bindings.map(({ text: _secret, ...binding }: any) =>
      binding.name === "CATALOGS"
        ? { ...binding, type: "kv_namespace", namespace_id: state.namespaces[0].id }
        : binding,
    );
  const script = {
    id: "codemode-worker",
    tag: "tag",
    etag: "etag",
    migration_tag: "v1",
    last_deployed_from: "wrangler",
  };

  const routes: [RegExp, (request: Request) => unknown][] = [
    [
      /^GET .*\/secrets$/,
      ofWorker(() => [...state.secrets.keys()].map((name) => ({ name, type: "secret_text" }))),
    ],
    [
      /^GET \/workers\/services\/[\w-]+$/,
      ofWorker(() => ({ default_environment: { environment: "production", script } })),
    ],
    [/^GET .*\/settings$/, ofWorker(() => ({ bindings: bindings() }))],
    [/^GET .*\/deployments$/, ofWorker(() => ({ deployments: [] }))],
    [/^GET \/workers\/scripts$/, () => (state.worker ? [script] : [])],
    [/^GET \/storage\/kv\/namespaces$/, () => state.namespaces],
    [
      /^POST \/storage\/kv\/namespaces$/,
      async (request) =>
        state.namespaces[
          state.namespaces.push({ id: "f".repeat(32), ...((await request.json()) as any) }) - 1
        ],
    ],
    [
      /^POST .*\/assets-upload-session$/,
      async (request) => {
        state.manifest = ((await request.json()) as any).manifest;
        return { jwt: "a.e30.c", buckets: [Object.values(state.manifest).map(({ hash }) => hash)] };
      },
    ],
    [
      /^POST \/workers\/assets\/upload$/,
      async (request) => {
        for (const [hash, file] of await request.formData())
          state.contents.set(hash, Buffer.from(await (file as File).text(), "base64"));
        return { jwt: "a.e30.c" };
      },
    ],
    [
      /^PUT \/workers\/scripts\/[\w-]+$|^POST .*\/versions$/,
      async (request) => {
        const form = await request.formData();
        const metadata = JSON.parse(form.get("metadata") as string);
        if (metadata.limits)
          return failure(400, 100328, "CPU limits are not supported for the Free plan.");
        for (const { type, name, text } of metadata.bindings)
          if (type === "secret_text") state.secrets.set(name, text);
        const files = [...form].filter((entry): entry is [string, File] => entry[0] !== "metadata");
        const modules = await Promise.all(
          files.map(async ([name, file]) => [name, Buffer.from(await file.arrayBuffer())] as const),
        );
        state.worker = { metadata, modules: new Map(modules) };
        return {
          ...script,
          deployment_id: "0".repeat(32),
          startup_time_ms: 1,
          resources: { script },
          metadata: {},
        };
      },
    ],
    [
      /^GET \/workers\/workers\/[\w-]+$/,
      ofWorker(() => ({ subdomain: { enabled: false, previews_enabled: false } })),
    ],
    [/^GET \/workers\/subdomain$/, () => ({ subdomain: "example" })],
    [/^(GET|POST) .*\/subdomain$/, () => ({ enabled: true, previews_enabled: false })],
    [/^POST .*\/deployments$|^PATCH .*\/script-settings$/, () => ({})],
    [/^PUT .*\/schedules$/, () => ({ schedules: [] })],
  ];

  const server = createServer(
    nodeHandler(async (request) => {
      const route = `${request.method} ${new URL(request.url).pathname.replace(`/accounts/${ACCOUNT}`, "")}`;
      if (state.refused?.test(route)) return failure(403, 10072, "This is refused.");
      const handle = routes.find(([pattern]) => pattern.test(route))?.[1];
      if (!handle) return (state.unknown.push(route), failure(404, 7003, "No such route."));
      const result = await handle(request);
      return result instanceof Response
        ? result
        : Response.json({ success: true, errors: [], messages: [], result });
    }),
  );
  const env = {
    CLOUDFLARE_API_BASE_URL: await listen(server),
    CLOUDFLARE_API_TOKEN: "for-the-stand-in",
    CLOUDFLARE_ACCOUNT_ID: ACCOUNT,
  };
  return { state, env, stop: () => server.close().closeAllConnections() };
}
