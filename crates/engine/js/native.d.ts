/** The functions that `src/natives` gives the runtime. */
export interface Native {
  stackBytes: number;
  script<Name extends keyof Scripts>(name: Name): Scripts[Name];
  /** Sends a `Message` as JSON, and returns or throws its answer. */
  send(header: string, payload?: string | Uint8Array): any;
  borrow(request: string): { value: any } | { name: string; message: string };
  openSpec(source: string): object;
  compile(program: string): (kept: object) => Promise<unknown>;
  /** The size at which garbage is next collected, and so about the most that is in use. */
  heapBound(): number;
  /** Describes a position of the compiled program in the agent's own text. */
  locate(line: number, column: number): string | undefined;
  print(value: unknown, limit: number, present: Function): { text: string; cuts?: string };
  encodeUtf8(text: string): Uint8Array<ArrayBuffer>;
  decodeUtf8(bytes: Uint8Array, fatal: boolean): string | undefined;
  digest(algorithm: string, bytes: Uint8Array): Uint8Array<ArrayBuffer>;
  /** `undefined` unless both are printable ASCII. */
  compareAscii(a: string, b: string): number | undefined;
}

export interface Scripts {
  body: typeof import("./body.js").default;
  builtins: typeof import("./builtins.js").default;
  calls: typeof import("./calls.js").default;
  codemode: typeof import("./codemode.js").default;
  console: typeof import("./console.js").default;
  errors: typeof import("./errors.js").default;
  globals: typeof import("./globals.js").default;
  media: typeof import("./media.js").default;
  present: typeof import("./present.js").default;
  timers: typeof import("./timers.js").default;
  "web/blob": typeof import("./web/blob.js").default;
  "web/clone": typeof import("./web/clone.js").default;
  "web/crypto": typeof import("./web/crypto.js").default;
  "web/encoding": typeof import("./web/encoding.js").default;
  "web/form-data": typeof import("./web/form-data.js").default;
  "web/headers": typeof import("./web/headers.js").default;
  "web/intl": typeof import("./web/intl.js").default;
  "web/pairs": typeof import("./web/pairs.js").default;
  "web/url": typeof import("./web/url.js").default;
}

/** The fields of a `Start` event. */
export interface Settings {
  tool: "search" | "execute";
  /** The OpenAPI sources, and those with tools. */
  apis: string[];
  servers: string[];
  outputCharacters: number;
  memoryBytes: number;
}

/** What each script is called with. */
export interface Kit {
  native: Native;
  /** Filled in when the program starts. */
  settings: Settings;
  /** Runs a script once, and returns what it made. */
  use<Name extends keyof Scripts>(name: Name): ReturnType<Scripts[Name]>;
  /** As `use`, if that has happened already. */
  used<Name extends keyof Scripts>(name: Name): ReturnType<Scripts[Name]> | undefined;
  send(message: object, payload?: string | Uint8Array): any;
  /** Calls a function of `sandbox/lent.js` in `codemode-sdk`. */
  borrow(name: string, ...args: unknown[]): any;
  print(value: unknown, limit: number): { text: string; cuts?: string };
  /** Set while the result is printed, whose images go to the client. */
  attaches: boolean;
  notice(text: string): void;
  /** Ends the program with an error that nothing caught. */
  fail(error: unknown): void;
}

/** What the engine calls. */
export interface Runtime {
  receive(event: any, payload: any, isReadable: boolean): void;
  rest(): void;
  track(promise: unknown, reason: unknown, handled: boolean): void;
}

declare global {
  /** QuickJS has it, and TypeScript's own library only with the DOM. */
  class DOMException extends Error {
    constructor(message: string, name: string);
  }
}
