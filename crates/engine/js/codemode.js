// `codemode`: look-ups in the catalog. They return at once, so `await` is optional.

/** @param {import("./native.js").Kit} kit */
export default ({ native, send, settings, use }) => {
  /** @type {Map<string, any>} */
  const documents = new Map();

  /**
   * @param {unknown} value
   * @param {string} usage
   */
  function expectString(value, usage) {
    if (typeof value !== "string") throw new TypeError(`${usage} wants a string first`);
    return value.toWellFormed();
  }

  /** @param {string} source */
  function documentOf(source) {
    if (!documents.has(source)) documents.set(source, native.openSpec(source));
    return documents.get(source);
  }

  // `codemode.<source>_<operation or tool>`.
  const flatNames = new Proxy(Object.prototype, {
    get(inherited, name) {
      if (typeof name !== "string" || name in inherited) return Reflect.get(inherited, name);
      if (settings.tool === "execute" && settings.servers.includes(name))
        return use("calls").server(name);
      const found = send({ member: { name } });
      return found ? use("calls").member(found[0], found[1]) : undefined;
    },
  });

  return {
    __proto__: flatNames,
    /** @param {unknown} [source] */
    spec(source = settings.apis[0] ?? settings.servers[0]) {
      const name = expectString(source, "codemode.spec(source)");
      if (!settings.servers.includes(name)) return documentOf(name);
      throw new TypeError(
        `\`${name}\` has tools, and no OpenAPI document. Use codemode.search or codemode.tools`,
      );
    },
    /**
     * @param {unknown} words
     * @param {object} [options]
     */
    search(words, options = {}) {
      return send({ search: { words: expectString(words, "codemode.search(words)"), options } });
    },

    /**
     * @param {any} id An id, or an item of `search` or `tools`.
     * @param {object} [options]
     */
    describe(id, options = {}) {
      const found = typeof (id?.id ?? id?.name) === "string";
      return send({
        describe: {
          id: expectString(found ? (id.id ?? id.name) : id, "codemode.describe(id)"),
          options: found ? { source: id.source, ...options } : options,
        },
      });
    },

    /**
     * @param {string | { source?: string }} [only]
     * @returns {{ source: string, name: string }[]}
     */
    tools(only) {
      /** @type {string[]} */
      const sources = send({ servers: { source: typeof only === "string" ? only : only?.source } });
      return sources.flatMap((source) =>
        documentOf(source).tools.map(
          (/** @type {any} */ { name, description = "", inputSchema }) => ({
            source,
            name,
            description,
            inputSchema,
          }),
        ),
      );
    },
  };
};
