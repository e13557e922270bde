// `structuredClone`.

/** @param {import("../native.js").Kit} kit */
export default ({ used }) => {
  /**
   * A copy without the members, which are filled in once the copy is known, for the sake of cycles.
   * @param {any} value
   * @param {(member: unknown) => any} clone
   * @returns {any}
   */
  function shell(value, clone) {
    if (Array.isArray(value)) return Object.assign([], { length: value.length });
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value);
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (ArrayBuffer.isView(value)) {
      const { constructor, buffer, byteOffset, byteLength, length } = /** @type {any} */ (value);
      return new constructor(clone(buffer), byteOffset, length ?? byteLength);
    }
    if (value instanceof Error) {
      const constructor = /** @type {any} */ (globalThis)[value.name] ?? Error;
      return new constructor(value.message, "cause" in value ? { cause: value.cause } : {});
    }
    return [Number, String, Boolean].some((box) => value instanceof box)
      ? Object(value.valueOf())
      : {};
  }

  /** @param {unknown} root */
  function structuredClone(root) {
    /** @type {Map<any, any>} */
    const copies = new Map();
    const opaque = [Promise, WeakMap, WeakSet, used("web/url")?.URL, used("web/pairs")?.Pairs];
    const Blob = used("web/blob")?.Blob;

    /** @param {any} value */
    function clone(value) {
      const isOpaque = opaque.some((kind) => kind && value instanceof kind);
      if (typeof value === "function" || typeof value === "symbol" || isOpaque) {
        throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
      }
      if (typeof value !== "object" || value === null || (Blob && value instanceof Blob))
        return value;
      if (!copies.has(value)) copies.set(value, shell(value, clone));
      return copies.get(value);
    }

    const result = clone(root);
    // A map's iterator meets what is added to it, so depth costs no stack.
    for (const [value, copy] of copies) {
      if (value instanceof Map) value.forEach((member, key) => copy.set(clone(key), clone(member)));
      else if (value instanceof Set) value.forEach((member) => copy.add(clone(member)));
      else if (Array.isArray(copy) || copy.constructor === Object) {
        for (const key of Object.keys(value)) {
          const member = clone(value[key]);
          if (key !== "__proto__") copy[key] = member;
          else
            Object.defineProperty(copy, key, {
              value: member,
              enumerable: true,
              writable: true,
              configurable: true,
            });
        }
      }
    }
    return result;
  }

  return { structuredClone };
};
