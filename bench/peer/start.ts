// Serving the peer in local workerd, on the same operations as ours.
import { join } from "node:path";
import { buildSync } from "esbuild";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";

/** All that Cloudflare's server keeps of an operation. */
const KEPT = ["summary", "description", "tags", "parameters", "requestBody", "responses"];

/** Each path item with only its operations, which have the item's parameters and their product as a tag. */
function trimmed(document: any): any {
  const paths = Object.entries<any>(document.paths).map(
    ([path, { parameters: shared = [], ...item }]) => {
      const product = /^\/(?:accounts|zones)\/\{[^/]*\/([^{/][^/]*)/.exec(path)?.[1];
      const operations = Object.entries<any>(item).filter(([, operation]) => operation?.responses);
      const kept = operations.map(([method, operation]) => {
        const own = operation.parameters ?? [];
        const inherited = shared.filter(
          ({ name }: any) => !name || own.every((other: any) => other.name !== name),
        );
        const tags = product ? [...new Set([product, ...(operation.tags ?? [])])] : operation.tags;
        const whole = { ...operation, tags, parameters: [...inherited, ...own] };
        return [method, Object.fromEntries(KEPT.map((key) => [key, whole[key]]))];
      });
      return [path, Object.fromEntries(kept)];
    },
  );
  return { ...document, paths: Object.fromEntries(paths) };
}

function inline(value: any, document: any, within: string[] = []): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => inline(item, document, within));
  const { $ref, ...siblings } = value;
  if (typeof $ref !== "string") {
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [key, inline(member, document, within)]),
    );
  }
  if (within.includes($ref)) return { $circular: $ref };
  const target = $ref
    .split("/")
    .slice(1)
    .reduce((parent, key) => parent?.[key], document);
  return inline({ ...target, ...siblings }, document, [...within, $ref]);
}

export async function startPeer(document: object, API: string, TOKEN: string) {
  const description = trimmed(document);
  const [bundle] = buildSync({
    entryPoints: [join(import.meta.dirname, "worker.js")],
    bundle: true,
    write: false,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*", "*.txt"],
  }).outputFiles;
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: "127.0.0.1",
      cf: false,
      compatibilityDate: "2026-10-01",
      modulesRoot: "/",
      modules: [
        { type: "ESModule", path: "/worker.js", contents: bundle.text },
        { type: "Text", path: "/description.txt", contents: JSON.stringify(description) },
        {
          type: "Text",
          path: "/inlined.txt",
          contents: JSON.stringify({ paths: inline(description.paths, description) }),
        },
      ],
      bindings: { API, TOKEN },
      workerLoaders: { LOADER: {} },
    }),
  );
  const url = await miniflare.ready;
  return {
    shipped: new URL("/shipped", url),
    fastest: new URL("/fastest", url),
    stop: () => miniflare.dispose(),
  };
}

/** A program of ours in the names that the shipped set-up has. */
export const asShipped = (tool: string, code: string): string =>
  `async () => { const ${tool === "search" ? "spec = await codemode.spec()" : "cloudflare = codemode"}; return (${code})() }`;
