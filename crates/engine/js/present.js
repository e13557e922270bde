// Plain data to print in place of a value that JSON would show as `{}`, or not at all.

/** @param {import("./native.js").Kit} kit */
export default (kit) => {
  const { native, use, used } = kit;
  const { getPrototypeOf, fromEntries, hasOwn, prototype: objectPrototype } = Object;
  const { isArray } = Array;

  /**
   * The first items, in an array as long as the whole: printing stops before it reaches the rest.
   * @param {Iterable<unknown>} items
   * @param {number} length
   * @param {number} limit
   */
  const firstOf = (items, length, limit) =>
    Object.assign(Iterator.from(items).take(limit).toArray(), { length });

  /**
   * @param {Uint8Array} bytes
   * @param {number} limit
   */
  function showBytes(bytes, limit) {
    const head = bytes.subarray(0, limit / 2);
    const text =
      head.length === bytes.length && !bytes.includes(0) && native.decodeUtf8(bytes, true);
    if (text) return { byteLength: bytes.length, text };
    const key = head.length < bytes.length ? `base64OfFirst${head.length}` : "base64";
    return { byteLength: bytes.length, [key]: head.toBase64() };
  }

  /**
   * @param {any} value
   * @param {number} limit
   */
  function showInstance(value, limit) {
    if (value instanceof Error) {
      const { name, message, cause } = value;
      return Object.assign({ name, message, cause }, value);
    }
    if (value instanceof Set) return firstOf(value, value.size, limit);
    if (value instanceof Map) {
      const isRecord = value.size <= limit && value.keys().every((key) => typeof key === "string");
      return isRecord ? fromEntries(value) : firstOf(value, value.size, limit);
    }
    if (value instanceof Uint8Array || value instanceof ArrayBuffer || value instanceof DataView) {
      return showBytes(use("web/blob").bytesOf(value), limit);
    }
    const blobs = used("web/blob");
    if (blobs && value instanceof blobs.Blob) {
      const { name, type } = /** @type {any} */ (value);
      if (kit.attaches && /^(image|audio)\//.test(type))
        return use("media").attach({ name, mimeType: type, data: blobs.bytesOf(value) });
      return { name, type, ...showBytes(blobs.bytesOf(value), limit) };
    }
    if (value instanceof Promise) return "[Promise: an `await` is missing]";
    if (value instanceof RegExp) return `${value}`;
    if ([Number, String, Boolean].some((box) => value instanceof box)) return value.valueOf();
    if (ArrayBuffer.isView(value))
      return firstOf(/** @type {any} */ (value), /** @type {any} */ (value).length, limit);
    if (Symbol.iterator in value) {
      const items = Iterator.from(value).take(limit).toArray();
      return items.length < limit ? items : [...items.slice(0, 100), "… and more"];
    }
    const tag = value[Symbol.toStringTag];
    return tag && Object.keys(value).length === 0 ? `[${tag}]` : value;
  }

  /**
   * @param {any} given An object, a symbol, or a string that is longer than `limit`.
   * @param {number} limit
   */
  return (given, limit) => {
    if (typeof given === "string") return given.slice(0, limit);
    if (typeof given === "symbol") return given.toString();
    if (typeof given === "function") return `[Function ${given.name || "anonymous"}]`;
    try {
      const value = typeof given.toJSON === "function" ? given.toJSON() : given;
      if (typeof value !== "object" || value === null || isArray(value)) return value;
      if (kit.attaches && hasOwn(value, "mimeType") && use("media").isBlock(value))
        return use("media").attach(value);
      const prototype = getPrototypeOf(value);
      return prototype === objectPrototype || prototype === null
        ? value
        : showInstance(value, limit);
    } catch (error) {
      return `[cannot be printed: ${error}]`;
    }
  };
};
