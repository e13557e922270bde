// One instance of the engine module. This is JavaScript because only its `try` catches a trap, and
// no method here may throw: that would unwind through the Worker's own module and abort it.

const PAGE = 65_536;
/** Enough for the engine's stack and data. Instantiation fails if it ever is not. */
const INITIAL_PAGES = 24;
/** What `step` returns. `TRAPS` in `mod.rs` has the same order. */
const Ending = { returned: 0, fuel: 1, memory: 2, stack: 3, halted: 4, crashed: 5 };
/** Calling with this many arguments takes 96 KiB of native stack, or throws. */
const STACK_PROBE = Array.from({ length: 12_288 });
/** An engine that uses less of its own stack has left plenty of the native one. */
const SHALLOW_BYTES = 16_384;
const nothing = () => {};

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const EMPTY = new Uint8Array();

/**
 * @typedef {object} Exports
 * @property {() => number} initialise
 * @property {(isPayload: boolean, length: number) => number} reserve
 * @property {() => void} step
 * @property {WebAssembly.Global} fuel
 * @property {WebAssembly.Global} stack_pointer
 */

export class Instance {
  #memory;
  /** @type {Exports} */
  #exports;
  /** The stack lies below this address, and the data and the heap above it. */
  #stackTop;
  /** The address of the heap's status: its break, its high-water mark, and whether it ran out. */
  #status;
  #snapshot;
  /** @type {(header: Uint8Array, payload: Uint8Array) => void} */
  #answer = nothing;
  /** @type {unknown} What is to be thrown into the engine when `#answer` returns, if anything. */
  #interruption;

  /**
   * @param {WebAssembly.Module} module
   * @param {number} maxBytes
   * @param {(request: string) => { answer: string, cost: number }} lend
   */
  constructor(module, maxBytes, lend) {
    this.#memory = new WebAssembly.Memory({
      initial: INITIAL_PAGES,
      maximum: Math.floor(maxBytes / PAGE),
    });
    const env = { memory: this.#memory, __rquickjs_host_now_us: () => Date.now() * 1000 };
    const host = {
      /** @type {(header: number, headerLength: number, payload: number, payloadLength: number) => void} */
      send: (header, headerLength, payload, payloadLength) => {
        // An overflow inside the Worker's module would fail every request. Here it fails one.
        if (this.#stackTop - this.#exports.stack_pointer.value > SHALLOW_BYTES)
          Reflect.apply(nothing, null, STACK_PROBE);
        this.#interruption = Ending.halted;
        this.#answer(this.#view(header, headerLength), this.#view(payload, payloadLength));
        if (this.#interruption !== undefined) throw this.#interruption;
      },
      /** @type {(request: number, length: number) => void} */
      borrow: (request, length) => {
        const { answer, cost } = lend(decoder.decode(this.#view(request, length)));
        this.#deliver(EMPTY, encoder.encode(answer), BigInt(cost));
      },
    };
    this.#exports = /** @type {any} */ (new WebAssembly.Instance(module, { env, host }).exports);
    this.#stackTop = this.#exports.stack_pointer.value;
    this.#status = this.#exports.initialise();
    this.#snapshot = this.image().slice();
  }

  /**
   * @param {number} address
   * @param {number} length
   */
  #view(address, length) {
    return new Uint8Array(this.#memory.buffer, address >>> 0, length >>> 0);
  }

  /** @param {0 | 1 | 2} index */
  #statusWord(index) {
    const word = new Uint32Array(this.#memory.buffer, this.#status, 3)[index];
    return Math.min(word, this.#memory.buffer.byteLength);
  }

  /**
   * @param {Uint8Array} header
   * @param {Uint8Array} payload
   * @param {bigint} cost
   */
  #deliver(header, payload, cost) {
    this.#exports.fuel.value -= cost;
    for (const [index, bytes] of [header, payload].entries()) {
      this.#view(this.#exports.reserve(index === 1, bytes.length), bytes.length).set(bytes);
    }
  }

  /** The memory that is in use between steps, when the stack is empty. */
  image() {
    return new Uint8Array(this.#memory.buffer).subarray(this.#stackTop, this.#statusWord(0));
  }

  /** @param {number} [length] Of the image that will be written, or nothing for a new engine. */
  reset(length) {
    const end = this.#stackTop + (length ?? this.#snapshot.length);
    const written = this.#statusWord(1);
    const missing = end - this.#memory.buffer.byteLength;
    if (missing > 0) this.#memory.grow(Math.ceil(missing / PAGE));
    const bytes = new Uint8Array(this.#memory.buffer);
    bytes.fill(0, 0, this.#stackTop).fill(0, end, written);
    if (length === undefined) this.write(0, this.#snapshot);
    // A trap leaves it lowered.
    this.#exports.stack_pointer.value = this.#stackTop;
  }

  /**
   * @param {number} start
   * @param {Uint8Array} bytes
   */
  write(start, bytes) {
    this.#view(this.#stackTop + start, bytes.length).set(bytes);
  }

  /**
   * @param {Uint8Array} header
   * @param {Uint8Array} payload
   * @param {bigint} fuel
   * @param {(header: Uint8Array, payload: Uint8Array) => void} answer Calls `reply`, unless it halts the step.
   */
  step(header, payload, fuel, answer) {
    this.#answer = answer;
    this.#exports.fuel.value = fuel;
    try {
      this.#deliver(header, payload, 0n);
      this.#exports.step();
      return Ending.returned;
    } catch (thrown) {
      if (thrown === Ending.halted) return thrown;
      if (this.fuel() < 0n) return Ending.fuel;
      if (this.#statusWord(2) !== 0) return Ending.memory;
      // The stack in linear memory grows down through address zero, where it traps.
      const overflowed = thrown instanceof RangeError || this.#exports.stack_pointer.value < 4096;
      return overflowed ? Ending.stack : Ending.crashed;
    } finally {
      this.#answer = nothing;
    }
  }

  /**
   * @param {Uint8Array} header
   * @param {Uint8Array} payload
   * @param {bigint} cost
   */
  reply(header, payload, cost) {
    try {
      this.#deliver(header, payload, cost);
      this.#interruption = undefined;
    } catch (trap) {
      this.#interruption = trap;
    }
  }

  /** @returns {bigint} */
  fuel() {
    return this.#exports.fuel.value;
  }
}
