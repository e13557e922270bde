// `Intl`, and the `toLocale…` methods. The host has the locale data, and does the work.

/** @param {import("../native.js").Kit} kit */
export default ({ borrow }) => {
  /**
   * JSON has no NaN, BigInt or Date, so every argument crosses with its type.
   * @param {any} value
   */
  function tagged(value) {
    if (value instanceof Date) return ["number", `${value.getTime()}`];
    if (typeof value === "object") return ["object", [...value]];
    return [typeof value, Object.is(value, -0) ? "-0" : `${value}`];
  }

  /**
   * @param {string} kind
   * @param {unknown} locales
   * @param {unknown} options
   * @param {string} method
   * @param {unknown[]} args
   */
  const call = (kind, locales, options, method, args) =>
    borrow(
      "intl",
      kind,
      locales ?? [],
      options ?? {},
      method,
      args.map((value) => tagged(value ?? undefined)),
    );

  const methods = {
    Collator: "compare",
    DateTimeFormat: "format formatToParts formatRange",
    DisplayNames: "of",
    ListFormat: "format formatToParts",
    NumberFormat: "format formatToParts formatRange",
    PluralRules: "select",
    RelativeTimeFormat: "format formatToParts",
  };

  /** @type {Record<string, Function>} */
  const Intl = {};
  for (const [kind, names] of Object.entries(methods)) {
    // Not a class, because `Intl.NumberFormat()` works without `new`.
    Intl[kind] = function (/** @type {unknown} */ locales, /** @type {unknown} */ options) {
      const formatter = Object.create(Intl[kind].prototype);
      for (const method of [...names.split(" "), "resolvedOptions"]) {
        formatter[method] = (/** @type {unknown[]} */ ...args) =>
          call(
            kind,
            locales,
            options,
            method,
            args.slice(0, method === "format" && kind !== "RelativeTimeFormat" ? 1 : 2),
          );
      }
      return formatter;
    };
  }

  return {
    Intl,
    /** @type {(a: string, b: string, locales: unknown, options: unknown) => number} */
    compare: (a, b, locales, options) => call("Collator", locales, options, "compare", [a, b]),
    /** @type {(value: number | bigint, locales: unknown, options: unknown) => string} */
    formatNumber: (value, locales, options) =>
      call("NumberFormat", locales, options, "format", [value]),
    /** @type {(method: string, date: Date, locales: unknown, options: unknown) => string} */
    formatDate: (method, date, locales, options) =>
      borrow("date", method, `${date.getTime()}`, locales ?? [], options ?? {}),
  };
};
