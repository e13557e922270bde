// A program's life: it starts, receives events, and settles.

/**
 * @param {import("./native.js").Native} native
 * @returns {import("./native.js").Runtime}
 */
export default (native) => {
  const REJECTIONS_SHOWN = 3;
  // Taken now, because the program may replace them.
  const { stringify, parse } = JSON;
  const { assign } = Object;

  /** @type {Record<string, any>} */
  const loaded = Object.create(null);
  /** @type {Map<unknown, unknown>} */
  const unhandled = new Map();
  /** @type {{ locals: unknown }} Captures the program's variables, so that no time goes on freeing them. */
  const kept = { locals: undefined };
  let rejectionsShown = 0;
  let settled = false;

  /** @type {import("./native.js").Kit} */
  const kit = {
    native,
    settings: { tool: "search", apis: [], servers: [], outputCharacters: 0, memoryBytes: 0 },
    attaches: false,
    notice: (text) => native.send('{"notice":{}}', text),
    use: (name) => (loaded[name] ??= native.script(name)(kit)),
    used: (name) => loaded[name],
    send: (message, payload) => native.send(stringify(message), payload),
    borrow(name, ...args) {
      const answer = native.borrow(stringify([name, ...args]));
      if ("value" in answer) return answer.value;
      throw new (answer.name === "RangeError" ? RangeError : TypeError)(answer.message);
    },
    print: (value, limit) => native.print(value, limit, kit.use("present")),
    fail(error) {
      const text = kit.use("errors").explain(error);
      if (settled) kit.notice(`After the program ended, this was thrown: ${text}`);
      else settle("error", text);
    },
  };

  const { notice } = kit;

  /**
   * @param {"value" | "nothing" | "error"} outcome
   * @param {string} text
   */
  function settle(outcome, text) {
    settled = true;
    native.send(`{"settled":{"outcome":"${outcome}"}}`, text);
  }

  /** @param {string} program */
  async function resultOf(program) {
    const value = /** @type {any} */ (await native.compile(program)(kept));
    if (typeof value === "function") {
      // As in `async ({ cloudflare }) => …`.
      const destructures = value.length > 0 && /^[^(]*\(\s*\{/.test(`${value}`);
      return destructures ? value(globalThis) : value();
    }
    if (value instanceof Object && "fetch" in value && typeof value.fetch === "function") {
      throw new TypeError(
        "this is a Worker script. A program is plain statements, or one function",
      );
    }
    return value;
  }

  /**
   * A JSON text that is too long is cut as the value that it holds, and so stays valid.
   * @param {unknown} value
   * @param {number} limit
   */
  function unstringified(value, limit) {
    try {
      const isLongJson =
        typeof value === "string" && value.length > limit && /^\s*[[{]/.test(value);
      return isLongJson ? parse(value) : value;
    } catch {
      return value;
    }
  }

  /** @param {string} program */
  async function run(program) {
    try {
      const value = await resultOf(program);
      // Printing may need the room.
      if (native.heapBound() > kit.settings.memoryBytes / 2) kept.locals = undefined;
      if (settled) return;
      const limit = kit.settings.outputCharacters;
      kit.attaches = true;
      const { text, cuts } = kit.print(unstringified(value, limit), limit);
      kit.attaches = false;
      settle(value === undefined ? "nothing" : "value", text);
      if (value === undefined) {
        notice(
          "The program returned nothing. Use `return` for a result, and call the functions that it declares.",
        );
      }
      if (cuts) {
        notice(
          `The result was cut to the output limit of ${limit} characters. Missing: ${cuts}. ` +
            "Filter or summarise in the program to see the rest.",
        );
      }
    } catch (error) {
      kit.fail(error);
    }
  }

  // What most programs need goes into the snapshot. The rest is compiled on first use.
  for (const name of /** @type {const} */ (["builtins", "present", "calls", "body", "codemode"])) {
    kit.use(name);
  }
  const globals = kit.use("globals");

  return {
    receive({ start, resolve, reject }, payload, isReadable) {
      if (start) {
        assign(kit.settings, start);
        globals.addSources();
        void run(payload);
      } else if (resolve && isReadable) {
        kit.use("calls").resolve(resolve, payload);
      } else if (resolve) {
        const message = `The call succeeded, but its reply cannot be read: ${payload.message}`;
        kit.use("calls").reject(resolve.id, { message });
      } else if (reject) {
        kit.use("calls").reject(reject.id, reject.fields);
      } else {
        kit.use("timers").fire();
      }
    },

    rest() {
      // Until then, a program may still get round to awaiting them.
      if (settled && unhandled.size > 0) {
        for (const reason of unhandled.values()) {
          if (rejectionsShown++ >= REJECTIONS_SHOWN) break;
          notice(`A promise that nothing awaited failed: ${kit.use("errors").explain(reason)}`);
        }
        unhandled.clear();
      }
      native.send(`{"idle":{"timerMs":${kit.used("timers")?.nextDelay() ?? null}}}`);
    },

    track(promise, reason, handled) {
      if (handled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },
  };
};
