// Turning a request's options into what crosses to the host, without losing anything on the way.

/** @param {import("./native.js").Kit} kit */
export default ({ use, used }) => {
  const { stringify, parse } = JSON;

  /**
   * An instance of a class whose script has not run cannot exist.
   * @param {unknown} value
   * @param {"web/blob" | "web/form-data" | "web/headers" | "web/url"} script
   * @param {string} name
   */
  function is(value, script, name) {
    const made = /** @type {any} */ (used(script));
    return made !== undefined && value instanceof made[name];
  }

  /** @param {unknown} value */
  const isBinary = (value) =>
    value instanceof ArrayBuffer || ArrayBuffer.isView(value) || is(value, "web/blob", "Blob");

  /**
   * Plain `JSON.stringify` would send each of these as `{}` or `null`, or not at all.
   * @param {string} key
   * @param {any} value
   */
  function faithfully(key, value) {
    /** @param {string} what */
    const refuse = (what) => {
      throw new TypeError(`Not sent: ${key ? `\`${key}\`` : "the body"} is ${what}`);
    };
    if (typeof value === "bigint") return /** @type {any} */ (JSON).rawJSON(`${value}`);
    if (typeof value === "number" && !Number.isFinite(value)) refuse(`${value}`);
    if (typeof value === "function") refuse("a function");
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Promise) refuse("a promise. Is an `await` missing?");
    if (value instanceof Set || value instanceof Float32Array || value instanceof Float64Array) {
      return [...value];
    }
    if (value instanceof Map || is(value, "web/headers", "Headers"))
      return Object.fromEntries(value);
    if (is(value, "web/url", "URLSearchParams")) return `${value}`;
    if (isBinary(value) || is(value, "web/form-data", "FormData")) {
      refuse("binary, which JSON cannot hold. Make it the whole body, or use FormData");
    }
    return value;
  }

  /** @param {any} options */
  function wantsMultipart({ contentType, headers }) {
    const header = Object.entries(headers ?? {}).find(([name]) => /^content-type$/i.test(name));
    return /^multipart\/form-data/i.test(contentType ?? header?.[1]);
  }

  /**
   * @param {any} value
   * @param {object} options
   * @returns {{ body: object, payload: string | Uint8Array }}
   */
  function encode(value, options) {
    if (typeof value === "string") return { body: { text: {} }, payload: value };
    if (isBinary(value)) {
      const body = { bytes: { mediaType: value.type || null } };
      return { body, payload: use("web/blob").bytesOf(value) };
    }
    if (is(value, "web/url", "URLSearchParams")) {
      const body = { bytes: { mediaType: "application/x-www-form-urlencoded" } };
      return { body, payload: `${value}` };
    }
    if (is(value, "web/form-data", "FormData") || wantsMultipart(options)) {
      const { mediaType, bytes } = use("web/form-data").encode(value, (field) =>
        stringify(field, faithfully),
      );
      return { body: { multipart: { mediaType } }, payload: bytes };
    }
    return { body: { value: {} }, payload: stringify(value, faithfully) };
  }

  return {
    /** @param {any} given */
    split({ body: value, ...rest }) {
      const options = parse(stringify(rest, faithfully));
      const hasBody = value !== undefined && value !== null;
      return {
        options,
        ...(hasBody ? encode(value, options) : { body: null, payload: undefined }),
      };
    },
  };
};
