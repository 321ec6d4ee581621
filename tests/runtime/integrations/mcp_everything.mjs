// Runs the `everything` server over HTTP: `node mcp_everything.mjs SCRIPT PORT`.
// It has no setting for its address and would listen on all of them, so it is given loopback here.
import { Server } from "node:net";
import { pathToFileURL } from "node:url";

const [script, port] = process.argv.slice(2);
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, Number(port), "127.0.0.1");
};
await import(pathToFileURL(script));
