// A minimal agent over the two tools, for any chat-completions endpoint.
//
//   MCP_URL=http://127.0.0.1:8790/mcp MCP_TOKEN=… CHAT_URL=https://…/v1/chat/completions \
//   CHAT_KEY=… CHAT_MODEL=… node agent.ts "Which zones do I have?"
const { MCP_URL, MCP_TOKEN, CHAT_URL, CHAT_KEY, CHAT_MODEL } = process.env;
const MAX_TURNS = 20;

async function post(
  url: string | undefined,
  token: string | undefined,
  body: object,
): Promise<any> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url!, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

async function mcp(method: string, params: object = {}): Promise<any> {
  const { result, error } = await post(MCP_URL, MCP_TOKEN, {
    jsonrpc: "2.0",
    id: 1,
    method,
    params,
  });
  if (error) throw new Error(error.message);
  return result;
}

async function callTool(name: string, json: string): Promise<string> {
  const { content } = await mcp("tools/call", { name, arguments: JSON.parse(json) });
  return content.map((block: { text?: string }) => block.text ?? "").join("\n\n");
}

const tools = (await mcp("tools/list")).tools.map(({ name, description, inputSchema }: any) => ({
  type: "function",
  function: { name, description, parameters: inputSchema },
}));
const messages: object[] = [{ role: "user", content: process.argv[2] }];

for (let turn = 1; ; turn++) {
  const { message } = (await post(CHAT_URL, CHAT_KEY, { model: CHAT_MODEL, messages, tools }))
    .choices[0];
  if (!message.tool_calls?.length) {
    console.log(message.content);
    break;
  }
  if (turn === MAX_TURNS) throw new Error(`no answer after ${MAX_TURNS} turns`);
  messages.push(message);
  for (const { id, function: call } of message.tool_calls) {
    // A model can correct its own mistake, so it is told of any.
    const content = await callTool(call.name, call.arguments).catch(String);
    messages.push({ role: "tool", tool_call_id: id, content });
  }
}
