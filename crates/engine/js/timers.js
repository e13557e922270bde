// Timers. They are kept here, and the host is told only how long to wait for the next.

/** @param {import("./native.js").Kit} kit */
export default ({ fail }) => {
  const { now } = Date;

  /** @typedef {{ id: number, due: number, period?: number, run(): void }} Timer */
  /** @type {Timer[]} The next to fire is last. */
  const queue = [];
  /** @type {Set<unknown>} */
  const active = new Set();
  let lastId = 0;
  // One reading for each step, so that timers fire in the order of their delays.
  /** @type {number | undefined} */
  let stepTime;
  const time = () => (stepTime ??= now());

  /** @param {Timer} timer */
  function enqueue(timer) {
    let [low, high] = [0, queue.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (queue[middle].due > timer.due) low = middle + 1;
      else high = middle;
    }
    queue.splice(low, 0, timer);
  }

  /** @param {boolean} repeats */
  const scheduler =
    (repeats) =>
    (/** @type {unknown} */ callback, delay = 0, /** @type {unknown[]} */ ...args) => {
      if (typeof callback !== "function")
        throw new TypeError("a timer's callback must be a function");
      const wait = Math.min(Math.max(Math.ceil(delay) || 0, repeats ? 1 : 0), 2 ** 31);
      const period = repeats ? wait : undefined;
      active.add(++lastId);
      enqueue({ id: lastId, due: time() + wait, period, run: () => callback(...args) });
      return lastId;
    };

  /** @param {unknown} id */
  const clear = (id) => void active.delete(id);
  const setTimeout = scheduler(false);

  return {
    setTimeout,
    setInterval: scheduler(true),
    setImmediate: (/** @type {unknown} */ callback, /** @type {unknown[]} */ ...args) =>
      setTimeout(callback, 0, ...args),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,

    /** Called as each step ends. */
    nextDelay() {
      while (queue.length > 0 && !active.has(queue[queue.length - 1].id)) queue.pop();
      stepTime = undefined;
      return queue.length > 0 ? Math.max(0, queue[queue.length - 1].due - now()) : null;
    },

    fire() {
      const timer = queue.pop();
      if (!timer) return;
      if (timer.period === undefined) active.delete(timer.id);
      else enqueue({ ...timer, due: time() + timer.period });
      try {
        timer.run();
      } catch (error) {
        fail(error);
      }
    },
  };
};
