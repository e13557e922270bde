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

  /** @param {unknown} value */
  const isVector = (value) => value instanceof Float32Array || value instanceof Float64Array;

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
    if (value instanceof Set || isVector(value)) {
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

  /** @param {unknown} field */
  const hasFiles = (field) => (Array.isArray(field) ? field.some(isFile) : isFile(field));

  /** @param {unknown} value */
  const isFile = (value) => isBinary(value) && !isVector(value);

  /** @param {object} record An object with files among its fields. */
  function encodeForm(record) {
    const { FormData, flatten } = use("web/form-data");
    const [form, fields] = [new FormData(), Object.entries(record)];
    for (const [name, field] of fields.filter((entry) => hasFiles(entry[1]))) {
      for (const file of [field].flat()) form.append(name, file, file.name ?? name);
    }
    const others = Object.fromEntries(fields.filter((entry) => !hasFiles(entry[1])));
    return flatten(form, stringify(others, faithfully));
  }

  /**
   * @param {any} value
   * @returns {{ body: object, payload: string | Uint8Array }}
   */
  function encode(value) {
    if (typeof value === "string") return { body: { text: {} }, payload: value };
    if (isBinary(value)) {
      const body = { bytes: { mediaType: value.type || null } };
      return { body, payload: use("web/blob").bytesOf(value) };
    }
    if (is(value, "web/url", "URLSearchParams")) {
      const body = { bytes: { mediaType: "application/x-www-form-urlencoded" } };
      return { body, payload: `${value}` };
    }
    if (is(value, "web/form-data", "FormData")) return use("web/form-data").flatten(value, "{}");
    if (!Array.isArray(value) && Object.values(value).some(hasFiles)) return encodeForm(value);
    return { body: { value: {} }, payload: stringify(value, faithfully) };
  }

  return {
    /** @param {object} given A tool's arguments. */
    whole: (given) => ({ options: null, body: null, payload: stringify(given, faithfully) }),
    /** @param {any} given */
    split({ body: value, ...rest }) {
      // Everything here ends up as text, so a BigInt loses nothing by being a string.
      const options = parse(
        stringify(rest, (key, option) =>
          typeof option === "bigint" ? `${option}` : faithfully(key, option),
        ),
      );
      const hasBody = value !== undefined && value !== null;
      return {
        options,
        ...(hasBody ? encode(value) : { body: null, payload: undefined }),
      };
    },
  };
};
