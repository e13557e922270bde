// `<source>.request` and `<source>.paginate`. The host checks the options and does the work.

/** @param {import("./native.js").Kit} kit */
export default ({ use, send, native }) => {
  const { assign, defineProperty, entries } = Object;
  /** An error's other fields are long, and would be repeated wherever it is printed. */
  const LISTED = ["message", "status", "method", "path", "errors"];

  /** @type {Map<number, { resolve(value: unknown): void, reject(error: Error): void, error: Error }>} */
  const pending = new Map();
  let nextId = 0;

  /**
   * @param {object} object
   * @param {PropertyKey} key
   * @param {unknown} value
   */
  const add = (object, key, value, enumerable = false) =>
    defineProperty(object, key, { value, enumerable, writable: true, configurable: true });

  /**
   * @param {string} source
   * @param {"request" | "paginate"} name
   * @param {any[]} args
   * @returns {Promise<any>}
   */
  function call(source, name, args) {
    // Made now, while the stack still holds the program's line.
    const error = new Error();
    return new Promise((resolve, reject) => {
      const [given] = args;
      if (typeof given !== "object" || given === null || args.length > 1) {
        throw new TypeError(
          `${source}.${name} takes one object, such as {method: "GET", path: "/items"}`,
        );
      }
      const { options, body, payload } = use("body").split(given);
      const id = nextId++;
      send({ call: { id, source, function: name, options, body } }, payload);
      pending.set(id, { resolve, reject, error });
    });
  }

  /** @param {number} id */
  function take(id) {
    const waiting = pending.get(id);
    pending.delete(id);
    return waiting;
  }

  /**
   * Adds what a program that has `fetch` in mind expects, where it would else be silently wrong.
   * @param {any} reply
   */
  function withFetchHabits(reply) {
    const { headers, result } = reply;
    if (headers && !("get" in headers)) {
      add(headers, "get", (/** @type {string} */ name) => headers[name.toLowerCase()] ?? null);
    }
    if (result instanceof Uint8Array) {
      add(result, "toString", () => native.decodeUtf8(result, true) ?? result.join());
    }
    return "ok" in reply ? reply : add(reply, "ok", reply.success);
  }

  /** @param {string} source */
  function client(source) {
    const unknown = new Proxy(Object.prototype, {
      get(inherited, key) {
        if (typeof key === "symbol" || key in inherited || key === "then" || key === "toJSON")
          return Reflect.get(inherited, key);
        throw new TypeError(
          `there is no ${source}.${key}. Use ${source}.request({method, path}) or ${source}.paginate({path})`,
        );
      },
    });
    return {
      __proto__: unknown,
      request: (/** @type {unknown[]} */ ...args) => call(source, "request", args),
      paginate(/** @type {unknown[]} */ ...args) {
        const list = call(source, "paginate", args);
        return add(list, Symbol.asyncIterator, async function* () {
          yield* await list;
        });
      },
    };
  }

  return {
    client,

    /**
     * @param {number} id
     * @param {object | null} fields
     * @param {unknown} result
     */
    resolve(id, fields, result) {
      take(id)?.resolve(fields ? withFetchHabits(assign(fields, { result })) : result);
    },

    /**
     * @param {number} id
     * @param {object} fields
     */
    reject(id, fields) {
      const waiting = take(id);
      if (!waiting) return;
      for (const [key, value] of entries(withFetchHabits(fields)))
        add(waiting.error, key, value, LISTED.includes(key));
      waiting.reject(waiting.error);
    },
  };
};
