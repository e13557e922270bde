// Parsing a reply that has integers too large for a number, such as 64-bit ids.

/** @param {string} json */
export default (json) => {
  const bigIntegers = /** @type {any} */ (BigInt).prototype;
  const { parse, rawJSON } = /** @type {any} */ (JSON);
  /** @type {(key: string, value: unknown, context: { source: string }) => unknown} */
  const exactly = (_key, value, { source }) => {
    if (typeof value !== "number" || Number.isSafeInteger(value) || !/^-?\d+$/.test(source))
      return value;
    // So that the program can still stringify what it was given.
    bigIntegers.toJSON ??= function () {
      return rawJSON(`${this}`);
    };
    return BigInt(source);
  };
  return parse(json, exactly);
};
