// `TextEncoder` and `TextDecoder`.

/** @param {import("../native.js").Kit} kit */
export default ({ native, borrow, use }) => {
  class TextEncoder {
    encoding = "utf-8";

    encode(text = "") {
      return native.encodeUtf8(`${text}`);
    }

    /**
     * @param {string} text
     * @param {Uint8Array} destination
     */
    encodeInto(text, destination) {
      const bytes = this.encode(text);
      const written = Math.min(
        bytes.length,
        wholeCharacters(bytes.subarray(0, destination.length)),
      );
      destination.set(bytes.subarray(0, written));
      return { read: native.decodeUtf8(bytes.subarray(0, written), false)?.length, written };
    }
  }

  /**
   * How many bytes come before a character that is cut off at the end.
   * @param {Uint8Array} bytes
   */
  function wholeCharacters(bytes) {
    for (let back = 1; back <= 3 && back <= bytes.length; back++) {
      const leadingOnes = Math.clz32(~(bytes[bytes.length - back] << 24));
      if (leadingOnes !== 1) return leadingOnes > back ? bytes.length - back : bytes.length;
    }
    return bytes.length;
  }

  class TextDecoder {
    /** @type {Uint8Array} */
    #held = new Uint8Array();
    #atStart = true;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      /** @type {string} */
      this.encoding = /^utf-?8$/i.test(label) ? "utf-8" : borrow("encodingName", `${label}`);
      this.fatal = fatal;
      this.ignoreBOM = ignoreBOM;
    }

    /**
     * @param {unknown} input
     * @returns {string}
     */
    decode(input = new Uint8Array(), { stream = false } = {}) {
      if (!(input instanceof ArrayBuffer) && !ArrayBuffer.isView(input)) {
        throw new TypeError(`decode wants bytes, and this is of type ${typeof input}`);
      }
      const { Blob, bytesOf } = use("web/blob");
      const bytes = bytesOf(this.#held.length > 0 ? new Blob([this.#held, input]) : input);
      const { encoding, fatal, ignoreBOM } = this;
      if (encoding !== "utf-8") {
        this.#held = stream ? bytes.slice() : new Uint8Array();
        return stream ? "" : borrow("decode", encoding, { fatal, ignoreBOM }, bytes.toBase64());
      }
      const end = stream ? wholeCharacters(bytes) : bytes.length;
      this.#held = bytes.slice(end);
      const text = native.decodeUtf8(bytes.subarray(0, end), fatal);
      if (text === undefined)
        throw new TypeError("The encoded data was not valid for encoding utf-8");
      const skipsMark = this.#atStart && !ignoreBOM && text.startsWith("\ufeff");
      this.#atStart = !stream || (this.#atStart && end === 0);
      return skipsMark ? text.slice(1) : text;
    }
  }

  return { TextEncoder, TextDecoder };
};
