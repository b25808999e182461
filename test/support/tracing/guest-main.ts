// The only program of the bare guest. It plays the scenes on its disk, and prints what came of them.
import { readFileSync } from "node:fs";
import { play } from "./driver.ts";

console.log(JSON.stringify(await play(JSON.parse(readFileSync("/scenes.json", "utf8")), "/opt/tracing.o")));
