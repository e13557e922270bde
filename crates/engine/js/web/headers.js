// `Headers`.

/** @param {import("../native.js").Kit} kit */
export default ({ use }) => {
  const { Pairs, entriesOf } = use("web/pairs");

  class Headers extends Pairs {
    constructor(init = {}) {
      super();
      for (const [name, value] of entriesOf(init)) this.append(name, value);
    }

    /**
     * @param {unknown[]} args
     * @returns {[string, string]}
     */
    _pair(...args) {
      return [`${args[0]}`.toLowerCase(), `${args[1]}`.trim()];
    }

    /** @param {unknown[]} args */
    append(...args) {
      const [name, value] = this._pair(...args);
      this.set(name, [...this.getAll(name), value].join(", "));
    }

    _changed() {
      this._list.sort(([a], [b]) => (a < b ? -1 : 1));
    }
  }

  return { Headers };
};
