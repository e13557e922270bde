// Saying what went wrong, where in the agent's own text, and what to do instead.

/** @param {import("./native.js").Kit} kit */
export default ({ native, print, settings }) => {
  /** @param {string} name */
  function adviceFor(name) {
    const { tool, apis, servers } = settings;
    const sources = [...apis, ...servers];
    const client = apis[0] ?? "<source>";
    const request =
      apis.length > 0 ? `${client}.request({method, path})` : `${servers[0]}.<tool>(args)`;
    if (tool === "search" && (sources.includes(name) || name === "accountId")) {
      return "`search` only reads the catalog, through `spec` and `codemode`. Call the API with the `execute` tool.";
    }
    if (/^(fetch|axios|XMLHttpRequest|Request|Response|WebSocket)$/.test(name)) {
      return `There is no network access. Use ${request}${tool === "search" ? " in the `execute` tool" : ""}.`;
    }
    if (/^zone_?id$/i.test(name)) {
      return `Look the id up in \`execute\`: (await ${client}.request({method: "GET", path: "/zones", query: {name: "example.com"}})).result[0].id`;
    }
    if (/^account_?id$/i.test(name)) return "Use `accountId` in the `execute` tool.";
    if (name === "Buffer") return "Use Uint8Array, TextEncoder, TextDecoder, btoa and atob.";
    if (/^(require|process|module|env|Deno|Bun|window|document)$/.test(name)) {
      return "There are no modules, files or environment. Credentials are added to each request for you.";
    }
    const globals = ["spec", "codemode", ...(tool === "execute" ? [...sources, "accountId"] : [])];
    return `Nothing is kept from earlier calls. Beside JavaScript's own, the globals are ${globals.join(", ")}.`;
  }

  /** @param {Error} error */
  function headline({ name, message }) {
    if (message === "Maximum call stack size exceeded" || `${message}`.endsWith("stack overflow")) {
      return `Stack limit of ${native.stackBytes / 1024} KiB exceeded: the calls or the data are nested too deeply.`;
    }
    const unknown = name === "ReferenceError" && /^(\S+) is not defined$/.exec(message);
    return `${name}: ${message}${unknown ? `. ${adviceFor(unknown[1])}` : ""}`;
  }

  /** @param {Error} error */
  function location({ stack }) {
    const frame = /\bprogram:(\d+):(\d+)/.exec(`${stack}`);
    return frame ? native.locate(Number(frame[1]), Number(frame[2])) : undefined;
  }

  return {
    /** @param {any} error */
    explain(error) {
      /** @param {unknown} value */
      const show = (value) => print(value, Math.floor(settings.outputCharacters / 3)).text;
      try {
        if (!(error instanceof Error)) return `Uncaught ${show(error)}`;
        const cause = error instanceof AggregateError ? error.errors : error.cause;
        const lines = [
          show(headline(error)),
          location(error),
          cause && `Caused by: ${show(cause)}`,
        ];
        return lines.filter(Boolean).join("\n");
      } catch {
        return "The program threw a value that cannot be printed.";
      }
    },
  };
};
