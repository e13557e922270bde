// The demo's KV namespace and Worker scripts.
import { ApiError, type Call, type Routes, found, idSequence, ok, page } from "./envelope.ts";

const NAMESPACES = "/accounts/{account_id}/storage/kv/namespaces";
const SCRIPTS = "/accounts/{account_id}/workers/scripts";

export function storageRoutes(): Routes {
  const namespace = { id: idSequence("ca5")(), title: "demo" };
  const values = new Map<string, Uint8Array<ArrayBuffer>>();
  for (let index = 1; index <= 25; index++)
    values.set(`greeting-${index}`, new TextEncoder().encode(`Hello ${index}`));
  const scripts = new Map<string, object>([["hello", { id: "hello", bindings: [] }]]);

  const valuesOf = ({ params }: Call) =>
    found(params.namespace_id === namespace.id ? values : undefined, "Namespace", 10013);

  return {
    [`GET ${NAMESPACES}`]: ({ query }) => page([namespace], query),
    [`GET ${NAMESPACES}/{namespace_id}/keys`]: (call) => {
      const names = [...valuesOf(call).keys()]
        .filter((name) => name.startsWith(call.query.get("prefix") ?? ""))
        .toSorted();
      const start = Number(call.query.get("cursor") || 0);
      const end = start + Number(call.query.get("limit") ?? 10);
      const keys = names.slice(start, end).map((name) => ({ name }));
      return ok(keys, { count: keys.length, cursor: end < names.length ? `${end}` : "" });
    },
    [`GET ${NAMESPACES}/{namespace_id}/values/{key_name}`]: (call) =>
      new Response(found(valuesOf(call).get(call.params.key_name), "Key", 10009), {
        headers: { "content-type": "application/octet-stream" },
      }),
    [`PUT ${NAMESPACES}/{namespace_id}/values/{key_name}`]: async (call) => {
      valuesOf(call).set(call.params.key_name, new Uint8Array(await call.request.arrayBuffer()));
      return ok({});
    },
    [`DELETE ${NAMESPACES}/{namespace_id}/values/{key_name}`]: (call) => {
      valuesOf(call).delete(call.params.key_name);
      return ok({});
    },

    [`GET ${SCRIPTS}`]: () => ok([...scripts.values()]),
    [`PUT ${SCRIPTS}/{script_name}`]: async ({ request, params }) => {
      const form = await request.formData();
      const { main_module, bindings = [] } = JSON.parse(
        await new Blob([form.get("metadata") ?? "{}"]).text(),
      );
      const module = form.get(main_module);
      if (!(module instanceof File) || module.type !== "application/javascript+module") {
        throw new ApiError(
          400,
          10021,
          "main_module must name a file part of type application/javascript+module",
        );
      }
      const script = { id: params.script_name, size: module.size, bindings };
      scripts.set(script.id, script);
      return ok(script);
    },
  };
}
