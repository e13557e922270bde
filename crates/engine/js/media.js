// An image or a sound in a result. It goes to the client as a block of its own, and a mark takes its place.

/** @param {import("./native.js").Kit} kit */
export default ({ send, notice }) => ({
  /** @param {any} value */
  isBlock: ({ type, data }) =>
    (type === "image" || type === "audio") &&
    (typeof data === "string" || data instanceof Uint8Array),

  /** @param {{ mimeType: unknown, data: string | Uint8Array, [other: string]: unknown }} block */
  attach(block) {
    const { mimeType, data } = block;
    try {
      const number = send(
        { media: { mimeType: `${mimeType}` } },
        typeof data === "string" ? data : data.toBase64(),
      );
      return { ...block, data: `[attachment ${number}]` };
    } catch (error) {
      notice(
        `An image or a sound in the result is left out: ${/** @type {Error} */ (error).message}.`,
      );
      return { ...block, data: "[left out]" };
    }
  },
});
