// Changes to QuickJS's built-ins: locales, and a `Math.random` that no snapshot repeats.

/** @param {import("./native.js").Kit} kit */
export default ({ native, use }) => {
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

  replace(String.prototype, {
    localeCompare(other, locales, options) {
      const [a, b] = [`${this}`, `${other}`];
      const isDefault =
        (locales === undefined || locales === "en" || locales === "en-US") && options === undefined;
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
