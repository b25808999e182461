// Stands in for Lambda's runtime: it loads a bundle, and calls its handler with each event that is posted.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const [folder, port] = process.argv.slice(2);
const { handler } = await import(pathToFileURL(`${folder}/index.mjs`).href);
if (handler.length > 2) throw new Error("Node 24's runtime rejects a handler that takes a callback");

createServer(async (request, response) => {
  const reply = await handler(await json(request), {}).then(
    (result) => ({ result: result ?? {} }),
    (error) => ({ error: String(error) }),
  );
  response.setHeader("connection", "close").end(JSON.stringify(reply));
}).listen(Number(port), "127.0.0.1");
