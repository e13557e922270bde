// `Blob` and `File`.

/** @param {import("../native.js").Kit} kit */
export default ({ native }) => {
  /** @type {WeakMap<object, Uint8Array>} */
  const contents = new WeakMap();

  /**
   * A view of a blob's or a buffer's bytes. Anything else is taken as text.
   * @param {any} part
   * @returns {Uint8Array}
   */
  function bytesOf(part) {
    if (part instanceof ArrayBuffer) return new Uint8Array(part);
    if (ArrayBuffer.isView(part))
      return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
    return contents.get(part) ?? native.encodeUtf8(`${part}`);
  }

  class Blob {
    #type;

    /**
     * @param {Iterable<unknown>} parts
     * @param {{ type?: string }} [options]
     */
    constructor(parts = [], options) {
      if (typeof parts !== "object") throw new TypeError("a Blob's parts must be an array");
      const pieces = [...parts].map(bytesOf);
      const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
      let offset = 0;
      for (const piece of pieces) {
        bytes.set(piece, offset);
        offset += piece.length;
      }
      contents.set(this, bytes);
      const type = `${options?.type ?? ""}`;
      this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
    }

    get size() {
      return bytesOf(this).length;
    }

    get type() {
      return this.#type;
    }

    get [Symbol.toStringTag]() {
      return this.constructor.name;
    }

    /**
     * @param {number} [start]
     * @param {number} [end]
     * @param {string} [type]
     */
    slice(start, end, type) {
      return new Blob([bytesOf(this).subarray(start, end)], { type });
    }

    async bytes() {
      return bytesOf(this).slice();
    }

    async arrayBuffer() {
      return bytesOf(this).slice().buffer;
    }

    async text() {
      return native.decodeUtf8(bytesOf(this), false)?.replace(/^\ufeff/, "");
    }
  }

  class File extends Blob {
    /**
     * @param {Iterable<unknown>} parts
     * @param {string} name
     * @param {{ type?: string, lastModified?: number }} [options]
     */
    constructor(parts, name, options) {
      if (name === undefined) throw new TypeError("a File needs a name");
      super(parts, options);
      this.name = `${name}`;
      this.lastModified = options?.lastModified ?? Date.now();
    }
  }

  return { Blob, File, bytesOf };
};
