// Calls to the sources. The host checks the options and does the work.

/** @param {import("./native.js").Kit} kit */
export default ({ use, send, native, settings }) => {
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

  /** The lists that are the items of a stream. */
  const streams = new WeakSet();

  /**
   * @param {string} source
   * @param {"request" | "paginate" | { member: string }} name
   * @param {any[]} args
   * @returns {Promise<any>}
   */
  function call(source, name, args, isTool = false) {
    // Made now, while the stack still holds the program's line.
    const error = new Error();
    return new Promise((resolve, reject) => {
      const [given] = args;
      if (typeof given !== "object" || given === null || args.length > 1) {
        throw new TypeError(
          typeof name === "string"
            ? `${source}.${name} takes one object, such as {method: "GET", path: "/items"}`
            : `${source}.${name.member} takes one object of arguments, as codemode.describe shows`,
        );
      }
      const { options, body, payload } = use("body")[isTool ? "whole" : "split"](given);
      const id = nextId++;
      send({ call: { id, source, function: name, options, body } }, payload);
      pending.set(id, { resolve, reject, error });
    });
  }

  /**
   * A tool or an operation. As in the typed module, `for await` goes through the items of its stream.
   * @param {string} source
   * @param {string} name
   */
  const member =
    (source, name) =>
    (/** @type {unknown} */ input, /** @type {unknown[]} */ ...more) => {
      const reply = call(
        source,
        { member: name },
        [input ?? {}, ...more],
        settings.servers.includes(source),
      );
      return add(reply, Symbol.asyncIterator, async function* () {
        const value = await reply;
        yield* streams.has(value) ? value : [value];
      });
    };

  /**
   * Whether JavaScript itself may ask any object for this.
   * @param {string | symbol} key
   * @returns {key is symbol}
   */
  const isBuiltIn = (key) =>
    typeof key === "symbol" || key in Object.prototype || key === "then" || key === "toJSON";

  /** @param {string} source One with tools, which are not known until they are called or listed. */
  const server = (source) =>
    new Proxy(
      {},
      {
        get: (plain, key) => (isBuiltIn(key) ? Reflect.get(plain, key) : member(source, key)),
        ownKeys: () =>
          use("codemode")
            .tools({ source })
            .map(({ name }) => name),
        getOwnPropertyDescriptor: (_, key) =>
          isBuiltIn(key)
            ? undefined
            : { value: member(source, key), enumerable: true, configurable: true },
      },
    );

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
        if (isBuiltIn(key)) return Reflect.get(inherited, key);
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
    server,
    member,
    /**
     * @param {{ id: number, fields: object | null, isStream: boolean }} event
     * @param {any} result
     */
    resolve({ id, fields, isStream }, result) {
      if (isStream) streams.add(result);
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
