// `crypto`: random values from the host, and digests.

/** @param {import("../native.js").Kit} kit */
export default ({ native, borrow, use }) => {
  const MAX_RANDOM_BYTES = 65_536;

  /**
   * @template {ArrayBufferView} View
   * @param {View} view
   */
  function getRandomValues(view) {
    if (!ArrayBuffer.isView(view)) throw new TypeError("getRandomValues wants a typed array");
    if (view.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException(`at most ${MAX_RANDOM_BYTES} bytes at a time`, "QuotaExceededError");
    }
    new Uint8Array(view.buffer, view.byteOffset).set(borrow("random", view.byteLength));
    return view;
  }

  const crypto = {
    getRandomValues,
    /** @returns {string} */
    randomUUID: () => borrow("uuid"),
    subtle: {
      /**
       * @param {string | { name: string }} algorithm
       * @param {unknown} data
       */
      async digest(algorithm, data) {
        if (!(data instanceof ArrayBuffer) && !ArrayBuffer.isView(data)) {
          throw new TypeError("digest wants bytes: use new TextEncoder().encode(text)");
        }
        const name = typeof algorithm === "string" ? algorithm : algorithm.name;
        return native.digest(name.toUpperCase(), use("web/blob").bytesOf(data)).buffer;
      },
    },
  };

  /** A generator for `Math.random`: sfc32, two outputs to a number. */
  function seededRandom() {
    let [a, b, c, counter] = getRandomValues(new Int32Array(4));
    function next() {
      const output = (a + b + counter) | 0;
      counter = (counter + 1) | 0;
      a = b ^ (b >>> 9);
      b = (c + (c << 3)) | 0;
      c = (((c << 21) | (c >>> 11)) + output) | 0;
      return output;
    }
    return () => ((next() >>> 6) * 2 ** 27 + (next() >>> 5)) / 2 ** 53;
  }

  return { crypto, seededRandom };
};
