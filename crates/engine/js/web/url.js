// `URL` and `URLSearchParams`. The host does the parsing.

/** @param {import("../native.js").Kit} kit */
export default ({ use, borrow }) => {
  const { Pairs, entriesOf } = use("web/pairs");

  /** @param {string} text */
  const encode = (text) =>
    encodeURIComponent(text)
      .replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
      .replaceAll("%20", "+");

  /** @type {WeakMap<URLSearchParams, (query: string) => void>} */
  const owners = new WeakMap();

  class URLSearchParams extends Pairs {
    /** @param {unknown} init */
    constructor(init = "") {
      super();
      if (typeof init === "object" && init !== null) {
        for (const [name, value] of entriesOf(init)) this.append(name, value);
      } else if (init !== "") {
        this._parse(`${init}`);
      }
    }

    /** @param {string} query */
    _parse(query) {
      this._list.length = 0;
      for (const pair of borrow("searchParams", query)) this._list.push(pair);
    }

    _changed() {
      owners.get(this)?.(this.toString());
    }

    get size() {
      return this._list.length;
    }

    sort() {
      this._list.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
      this._changed();
    }

    toString() {
      return this._list.map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
    }
  }

  class URL {
    /** @type {Record<string, string>} */
    #parts;
    /** @type {URLSearchParams | undefined} */
    #searchParams;

    /**
     * @param {unknown} url
     * @param {unknown} [base]
     */
    constructor(url, base) {
      this.#parts = borrow("url", `${url}`, base === undefined ? null : `${base}`);
    }

    /**
     * @param {unknown} url
     * @param {unknown} [base]
     */
    static parse(url, base) {
      try {
        return new URL(url, base);
      } catch {
        return null;
      }
    }

    /**
     * @param {unknown} url
     * @param {unknown} [base]
     */
    static canParse(url, base) {
      return URL.parse(url, base) !== null;
    }

    static {
      const names =
        "href origin protocol username password host hostname port pathname search hash";
      for (const name of names.split(" ")) {
        Object.defineProperty(this.prototype, name, {
          /** @this {URL} */
          get() {
            return this.#parts[name];
          },
          /** @this {URL} */
          set(value) {
            this.#change(name, `${value}`);
            this.#searchParams?._parse(this.#parts.search);
          },
        });
      }
    }

    /**
     * @param {string} name
     * @param {string} value
     */
    #change(name, value) {
      this.#parts = borrow("url", this.#parts.href, null, name, value);
    }

    get searchParams() {
      if (!this.#searchParams) {
        this.#searchParams = new URLSearchParams(this.#parts.search);
        owners.set(this.#searchParams, (query) => this.#change("search", query));
      }
      return this.#searchParams;
    }

    toString() {
      return this.#parts.href;
    }

    toJSON() {
      return this.#parts.href;
    }
  }

  return { URL, URLSearchParams };
};
