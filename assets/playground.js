// The playground's page. Whatever comes from the Worker or a source is only ever set as text.
import {
  callTool,
  finishSignIn,
  isSignedIn,
  listSources,
  signIn,
  signOut,
} from "./playground-client.js";
import { examplesFor } from "./playground-examples.js";

/** The usual rule of thumb for JSON and English. */
const CHARACTERS_PER_TOKEN = 4;
const KINDS = { openapi: "OpenAPI", mcp: "MCP", functions: "Functions" };

const byId = (/** @type {string} */ id) =>
  /** @type {HTMLInputElement} */ (document.getElementById(id));
const editor = /** @type {HTMLFormElement} */ (document.querySelector("#editor"));
const tool = /** @type {RadioNodeList} */ (editor.elements.namedItem("tool"));
let hasAccounts = false;

/**
 * @param {string} tag
 * @param {object} properties
 */
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

/**
 * @param {string} id
 * @param {(string | Node)[][]} rows
 */
function fillTable(id, rows) {
  byId(id).replaceChildren();
  for (const cells of rows) {
    const row = byId(id).appendChild(create("tr", {}));
    for (const cell of cells) row.appendChild(create("td", {})).append(cell);
  }
}

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {() => Promise<unknown>} work */
async function attempt(work) {
  byId("problem").hidden = true;
  await work().catch((error) =>
    Object.assign(byId("problem"), { hidden: false, textContent: error.message }),
  );
  [byId("signed-in").hidden, byId("signed-out").hidden] = [!isSignedIn(), isSignedIn()];
}

/** @param {string} text Its numbers stay as they are written, however large. */
function indented(text) {
  try {
    const { rawJSON } = /** @type {any} */ (JSON);
    /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
    const exactly = (_, value, context) =>
      typeof value === "number" && context ? rawJSON(context.source) : value;
    return /^[[{]/.test(text) ? JSON.stringify(JSON.parse(text, exactly), null, 2) : text;
  } catch {
    return text;
  }
}

async function run() {
  const account_id = byId("account").hidden ? undefined : byId("account").value;
  const start = performance.now();
  byId("run").disabled = true;
  const { content, isError, _meta } = await callTool(tool.value, {
    code: byId("code").value,
    account_id,
  }).finally(() => (byId("run").disabled = false));
  const milliseconds = performance.now() - start;
  /** @type {(type: string) => any[]} */
  const blocks = (type) => content.filter((/** @type {any} */ block) => block.type === type);
  const [value, notes = ""] = blocks("text").map(({ text }) => text);
  const { cpu_units, upstream } = _meta["codemode/usage"];

  Object.assign(byId("result"), {
    textContent: indented(value),
    className: isError ? "failed" : "",
  });
  byId("images").replaceChildren(
    ...blocks("image").map(({ mimeType, data }) =>
      create("img", { src: `data:${mimeType};base64,${data}`, alt: "Returned by the program" }),
    ),
  );
  byId("figures").textContent = [
    isError ? "Failed" : "Done",
    `about ${counted(Math.ceil((value + notes).length / CHARACTERS_PER_TOKEN), "token")}`,
    `${milliseconds.toFixed(0)} ms`,
    counted(cpu_units, "CPU unit"),
    counted(upstream.length, "upstream call"),
  ].join(" · ");
  [byId("notes").textContent, byId("notes-section").hidden] = [notes, notes === ""];
  byId("calls-section").hidden = upstream.length === 0;
  fillTable(
    "calls",
    upstream.map((/** @type {any} */ call) => [
      call.source,
      call.method,
      call.target ?? call.path,
      `${call.status ?? "no answer"}`,
    ]),
  );
}

function showAccount() {
  byId("account").hidden = !hasAccounts || tool.value !== "execute";
}

/** @param {import("./playground-examples.js").Example} example */
function load(example) {
  [byId("code").value, tool.value] = [example.lines.join("\n"), example.tool];
  showAccount();
}

async function showSources() {
  const sources = await listSources();
  fillTable(
    "sources",
    sources.map(
      ({ name, kind, host, access, operations, bytes, refreshed_ms, connect, problem }) => [
        name,
        `${KINDS[kind]} at ${host}`,
        access === "write" ? "read and write" : access,
        operations === null
          ? ""
          : `${counted(operations, kind === "openapi" ? "operation" : "tool")}, ${Math.ceil((bytes ?? 0) / 1000).toLocaleString("en")} kB`,
        refreshed_ms === null
          ? kind === "mcp"
            ? "never"
            : "when deployed"
          : new Date(refreshed_ms).toLocaleString(),
        connect && problem?.includes(connect)
          ? create("a", { href: connect, textContent: "Connect your account" })
          : (problem?.replace(/^./, (first) => first.toUpperCase()) ?? "Ready"),
      ],
    ),
  );
  hasAccounts = sources.some(({ profile }) => profile === "cloudflare");
  const examples = examplesFor(sources);
  byId("examples").replaceChildren(
    ...examples.map((example) =>
      create("button", {
        textContent: example.label,
        onclick: () => (load(example), editor.requestSubmit()),
      }),
    ),
  );
  if (byId("code").value === "") load(examples[0]);
}

byId("sign-in").addEventListener("click", () => attempt(signIn));
byId("sign-out").addEventListener("click", () => attempt(signOut));
editor.addEventListener("change", showAccount);
editor.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!byId("run").disabled) void attempt(run);
});
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
});

await attempt(finishSignIn);
if (isSignedIn()) await attempt(showSources);
