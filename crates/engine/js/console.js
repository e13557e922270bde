// `console`. Each entry goes to the host at once, so that it survives a trap.

/** @param {import("./native.js").Kit} kit */
export default ({ native, print, settings }) => {
  /** @param {unknown} value */
  const show = (value) => print(value, settings.outputCharacters).text;

  /** @param {unknown[]} args */
  function format([first, ...rest]) {
    const head =
      typeof first === "string"
        ? first.replace(/%[sdifjoOc]/g, (specifier) => {
            if (rest.length === 0) return specifier;
            const value = rest.shift();
            return specifier === "%c" ? "" : show(value);
          })
        : first;
    return [head, ...rest].map(show).join(" ");
  }

  /** @param {string} level */
  const writer =
    (level) =>
    (/** @type {unknown[]} */ ...args) => {
      native.send('{"log":{}}', level + (args.length > 0 ? format(args) : ""));
    };

  const log = writer("");
  const error = writer("[error] ");
  /** @type {Map<string, number>} */
  const started = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();

  const console = {
    log,
    info: log,
    debug: log,
    trace: log,
    group: log,
    groupCollapsed: log,
    groupEnd() {},
    dir: (/** @type {unknown} */ value) => log(value),
    table: (/** @type {unknown} */ rows) => log(rows),
    warn: writer("[warn] "),
    error,
    assert(/** @type {unknown} */ holds, /** @type {unknown[]} */ ...args) {
      if (!holds) error("Assertion failed", ...args);
    },
    count(label = "default") {
      log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`);
    },
    time(label = "default") {
      started.set(label, Date.now());
    },
    timeEnd(label = "default") {
      log(`${label}: ${Date.now() - (started.get(label) ?? Date.now())}ms`);
    },
  };
  return { console };
};
