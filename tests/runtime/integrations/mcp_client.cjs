// Calls every tool of a server with the TypeScript client, and prints what each gave:
// `node mcp_client.cjs MAJOR URL` or `node mcp_client.cjs MAJOR COMMAND ARGUMENT...`.
const [major, server, ...args] = process.argv.slice(2);
const modules = {
  1: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  2: ["client", "client/stdio"],
}[major];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));

async function main() {
  const client = new sdk.Client({ name: "test", version: "1" });
  await client.connect(
    args.length
      ? new sdk.StdioClientTransport({ command: server, args, env: process.env })
      : new sdk.StreamableHTTPClientTransport(new URL(server)),
  );
  const results = {};
  for (const { name } of (await client.listTools()).tools) {
    results[name] = await client
      .callTool({ name, arguments: {} })
      .then((result) => result.structuredContent, String);
  }
  await client.close();
  console.log(JSON.stringify(results));
}

main();
