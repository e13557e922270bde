// The global names. Each is a getter until it is first read, so an unused one costs nothing.

/** @param {import("./native.js").Kit} kit */
export default ({ use, send, settings }) => {
  const { defineProperty } = Object;

  /**
   * @param {string} name
   * @param {() => unknown} make
   */
  function defineLazily(name, make) {
    /** @param {unknown} value */
    const set = (value) => {
      defineProperty(globalThis, name, { value, writable: true, configurable: true });
      return value;
    };
    defineProperty(globalThis, name, { get: () => set(make()), set, configurable: true });
  }

  /** @type {[keyof import("./native.js").Scripts, string][]} */
  const exported = [
    ["console", "console"],
    ["timers", "setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate"],
    ["web/blob", "Blob File"],
    ["web/clone", "structuredClone"],
    ["web/crypto", "crypto"],
    ["web/encoding", "TextEncoder TextDecoder"],
    ["web/form-data", "FormData"],
    ["web/headers", "Headers"],
    ["web/intl", "Intl"],
    ["web/url", "URL URLSearchParams"],
  ];
  for (const [script, names] of exported) {
    for (const name of names.split(" ")) {
      defineLazily(name, () => /** @type {any} */ (use(script))[name]);
    }
  }
  defineLazily("codemode", () => use("codemode"));
  defineLazily("spec", () => use("codemode").spec());

  return {
    addSources() {
      if (settings.tool !== "execute") return;
      for (const source of settings.apis) defineLazily(source, () => use("calls").client(source));
      for (const source of settings.servers)
        defineLazily(source, () => use("calls").server(source));
      defineLazily("accountId", () => send({ accountId: {} }));
    },
  };
};
