// `<source>.request` and `<source>.paginate`. The host checks the options and does the work.

/** @param {import("./native.js").Kit} kit */
export default ({ use, send }) => {
  const { assign } = Object;

  /** @type {Map<number, { resolve(value: unknown): void, reject(error: Error): void, error: Error }>} */
  const pending = new Map();
  let nextId = 0;

  /**
   * @param {string} source
   * @param {"request" | "paginate"} name
   * @param {any[]} args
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

  return {
    /** @param {string} source */
    client: (source) => ({
      request: (/** @type {unknown[]} */ ...args) => call(source, "request", args),
      paginate: (/** @type {unknown[]} */ ...args) => call(source, "paginate", args),
    }),

    /**
     * @param {number} id
     * @param {object | null} fields
     * @param {unknown} result
     */
    resolve(id, fields, result) {
      take(id)?.resolve(fields ? assign(fields, { result }) : result);
    },

    /**
     * @param {number} id
     * @param {{ message: string }} fields
     */
    reject(id, { message, ...details }) {
      const waiting = take(id);
      if (!waiting) return;
      Object.defineProperty(waiting.error, "message", {
        value: message,
        writable: true,
        configurable: true,
      });
      waiting.reject(assign(waiting.error, details));
    },
  };
};
