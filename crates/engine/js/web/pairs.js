// What `URLSearchParams`, `FormData` and `Headers` share: an ordered list of names and values.

/** @param {import("../native.js").Kit} _kit */
export default (_kit) => {
  class Pairs {
    // The members that start with `_` are for subclasses.
    /** @type {[string, any][]} */
    _list = [];

    /**
     * Makes a pair from a method's arguments.
     * @param {unknown[]} args
     * @returns {[string, any]}
     */
    _pair(...args) {
      return [`${args[0]}`.toWellFormed(), `${args[1]}`.toWellFormed()];
    }

    _changed() {}

    /** @param {unknown[]} args */
    append(...args) {
      this._list.push(this._pair(...args));
      this._changed();
    }

    /** @param {unknown[]} args */
    set(...args) {
      const added = this._pair(...args);
      const first = this._list.findIndex(([name]) => name === added[0]);
      this._list = this._list.filter(([name]) => name !== added[0]);
      this._list.splice(first < 0 ? this._list.length : first, 0, added);
      this._changed();
    }

    /**
     * @param {unknown} name
     * @param {unknown} [value]
     */
    #matcher(name, value) {
      const [wanted] = this._pair(name, "");
      return (/** @type {[string, any]} */ entry) =>
        entry[0] === wanted && (value === undefined || entry[1] === `${value}`);
    }

    /**
     * @param {unknown} name
     * @param {unknown} [value]
     */
    delete(name, value) {
      const matches = this.#matcher(name, value);
      this._list = this._list.filter((entry) => !matches(entry));
      this._changed();
    }

    /**
     * @param {unknown} name
     * @param {unknown} [value]
     */
    has(name, value) {
      return this._list.some(this.#matcher(name, value));
    }

    /** @param {unknown} name */
    get(name) {
      return this._list.find(this.#matcher(name))?.[1] ?? null;
    }

    /** @param {unknown} name */
    getAll(name) {
      return this._list.filter(this.#matcher(name)).map(([, value]) => value);
    }

    /** @returns {IteratorObject<[string, any]>} */
    entries() {
      return this._list.values().map(([name, value]) => [name, value]);
    }

    keys() {
      return this.entries().map(([name]) => name);
    }

    values() {
      return this.entries().map(([, value]) => value);
    }

    /**
     * @param {(value: unknown, name: string, pairs: Pairs) => void} visit
     * @param {unknown} [self]
     */
    forEach(visit, self) {
      for (const [name, value] of this) visit.call(self, value, name, this);
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    get [Symbol.toStringTag]() {
      return this.constructor.name;
    }
  }

  /**
   * @param {any} init Pairs, or a record.
   * @returns {Iterable<unknown[]>}
   */
  const entriesOf = (init) => (Symbol.iterator in init ? init : Object.entries(init));

  return { Pairs, entriesOf };
};
