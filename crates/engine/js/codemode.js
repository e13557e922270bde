// `codemode`: look-ups in the catalog. They return at once, so `await` is optional.

/** @param {import("./native.js").Kit} kit */
export default ({ native, send, settings }) => {
  /** @type {Map<string, object>} */
  const documents = new Map();

  /**
   * @param {unknown} value
   * @param {string} usage
   */
  function expectString(value, usage) {
    if (typeof value !== "string") throw new TypeError(`${usage} wants a string first`);
    return value.toWellFormed();
  }

  return {
    /** @param {unknown} [source] */
    spec(source = settings.sources[0] ?? "") {
      const name = expectString(source, "codemode.spec(source)");
      if (!documents.has(name)) documents.set(name, native.openSpec(name));
      return documents.get(name);
    },

    /**
     * @param {unknown} words
     * @param {object} [options]
     */
    search(words, options = {}) {
      return send({ search: { words: expectString(words, "codemode.search(words)"), options } });
    },

    /**
     * @param {any} id An id, or a result of `search`.
     * @param {object} [options]
     */
    describe(id, options = {}) {
      const found = typeof id?.id === "string";
      return send({
        describe: {
          id: expectString(found ? id.id : id, "codemode.describe(id)"),
          options: found ? { source: id.source, ...options } : options,
        },
      });
    },

    // Only MCP servers have tools, and every source is an OpenAPI one.
    tools: () => [],
  };
};
