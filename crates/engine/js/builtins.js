// Changes to QuickJS's built-ins: fast paths, locales, and a `Math.random` that no snapshot repeats.

/** @param {import("./native.js").Kit} kit */
export default ({ native, use }) => {
  // Below this, QuickJS's own loop is as fast as the call into Rust.
  const LONG_STRING = 48;
  const { stringify } = JSON;
  const { toLowerCase } = String.prototype;
  const { apply } = Reflect;

  /**
   * Methods, so that they have the names of the originals and are not constructors.
   * @template T
   * @param {T} target
   * @param {Record<string, (...args: any[]) => unknown> & ThisType<any>} methods
   */
  function replace(target, methods) {
    for (const [name, value] of Object.entries(methods)) {
      Object.defineProperty(target, name, { value, writable: true, configurable: true });
    }
  }

  replace(JSON, {
    stringify(value, replacer, space) {
      const isPlain = (replacer === undefined || replacer === null) && space === undefined;
      return (isPlain ? native.stringify(value) : undefined) ?? stringify(value, replacer, space);
    },
  });

  replace(String.prototype, {
    toLowerCase() {
      const isLong = typeof this === "string" && this.length > LONG_STRING;
      return (isLong ? native.lowerCase(this) : undefined) ?? apply(toLowerCase, this, []);
    },
    localeCompare(other, locales, options) {
      const [a, b] = [`${this}`, `${other}`];
      const isDefault = locales === undefined && options === undefined;
      return (
        (isDefault ? native.compareAscii(a, b) : undefined) ??
        use("web/intl").compare(a, b, locales, options)
      );
    },
  });

  for (const prototype of [Number.prototype, BigInt.prototype]) {
    replace(prototype, {
      toLocaleString(/** @type {unknown} */ locales, /** @type {unknown} */ options) {
        return use("web/intl").formatNumber(this.valueOf(), locales, options);
      },
    });
  }

  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    replace(Date.prototype, {
      [name](/** @type {unknown} */ locales, /** @type {unknown} */ options) {
        return use("web/intl").formatDate(name, this, locales, options);
      },
    });
  }

  /** @type {(() => number) | undefined} */
  let random;
  replace(Math, { random: () => (random ??= use("web/crypto").seededRandom())() });

  return true;
};
