// What the sandbox borrows from this runtime: URL parsing, locale data, decoders and randomness.
// Only JSON crosses, and each use is charged to the program's CPU limit.

const MAX_REQUEST_CHARACTERS = 1 << 20;
const MAX_FORMATTERS = 32;
const CALL_COST = 600;
/** Loading a locale's data is by far the slowest thing here. */
const FORMATTER_COST = 40_000;

const URL_PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];
const INTL_KINDS = [
  "Collator",
  "DateTimeFormat",
  "DisplayNames",
  "ListFormat",
  "NumberFormat",
  "PluralRules",
  "RelativeTimeFormat",
];
const INTL_METHODS = [
  "compare",
  "format",
  "formatRange",
  "formatToParts",
  "of",
  "resolvedOptions",
  "select",
];
const DATE_METHODS = ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"];

/** @type {Map<string, any>} */
const formatters = new Map();
let extraCost = 0;

/**
 * @param {string[]} allowed
 * @param {string} name
 */
function oneOf(allowed, name) {
  if (!allowed.includes(name)) throw new TypeError(`${name} is not available`);
  return name;
}

/**
 * The same on every machine, whatever its own locale and time zone are.
 * @param {string | string[]} locales
 * @param {object} options
 * @returns {[string[], object]}
 */
const settings = (locales, options) => [[locales, "en-US"].flat(), { timeZone: "UTC", ...options }];

/** @param {[string, any]} tagged */
function untagged([type, value]) {
  if (type === "number") return Number(value);
  if (type === "bigint") return BigInt(value);
  return type === "undefined" ? undefined : value;
}

/** @type {Record<string, (...args: any[]) => unknown>} */
const lent = {
  random: (/** @type {number} */ count) => [
    ...crypto.getRandomValues(new Uint8Array(Math.min(count, 65_536))),
  ],
  uuid: () => crypto.randomUUID(),
  searchParams: (/** @type {string} */ query) => [...new URLSearchParams(query)],
  encodingName: (/** @type {string} */ label) => new TextDecoder(label).encoding,

  /** @type {(encoding: string, options: { fatal: boolean, ignoreBOM: boolean }, base64: string) => string} */
  decode: (encoding, options, base64) =>
    new TextDecoder(encoding, options).decode(
      Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)),
    ),

  /** @type {(text: string, base: string | null, part?: string, value?: string) => object} */
  url(text, base, part, value) {
    const url = /** @type {any} */ (new URL(text, base ?? undefined));
    if (part !== undefined) url[oneOf(URL_PARTS, part)] = value;
    return Object.fromEntries(URL_PARTS.map((name) => [name, url[name]]));
  },

  /** @type {(kind: string, locales: string[], options: object, method: string, args: [string, any][]) => unknown} */
  intl(kind, locales, options, method, args) {
    const key = JSON.stringify([kind, locales, options]);
    if (key.length > 1000) throw new RangeError("the locales and options are too long");
    if (!formatters.has(key)) {
      extraCost += FORMATTER_COST;
      if (formatters.size === MAX_FORMATTERS) formatters.clear();
      formatters.set(
        key,
        new /** @type {any} */ (Intl)[oneOf(INTL_KINDS, kind)](...settings(locales, options)),
      );
    }
    return formatters.get(key)[oneOf(INTL_METHODS, method)](...args.map(untagged));
  },

  /** @type {(method: string, time: string, locales: string[], options: object) => string} */
  date(method, time, locales, options) {
    extraCost += FORMATTER_COST / 4;
    return /** @type {any} */ (new Date(Number(time)))[oneOf(DATE_METHODS, method)](
      ...settings(locales, options),
    );
  },
};

/** @param {string} request A function's name and its arguments, as a JSON array. */
export function lend(request) {
  extraCost = 0;
  let answer;
  try {
    if (request.length > MAX_REQUEST_CHARACTERS) {
      throw new RangeError(
        `the arguments are over the limit of ${MAX_REQUEST_CHARACTERS} characters`,
      );
    }
    const [name, ...args] = JSON.parse(request);
    answer = JSON.stringify({ value: lent[oneOf(Object.keys(lent), name)](...args) ?? null });
  } catch (error) {
    const { name, message } = /** @type {Error} */ (error);
    answer = JSON.stringify({ name, message });
  }
  return { answer, cost: CALL_COST + extraCost + 2 * (request.length + answer.length) };
}
