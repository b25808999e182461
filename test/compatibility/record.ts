// Adds a file of samples, which later releases must read. Usage: npm run set-up && npx tsx test/compatibility/record.ts

import { readdirSync, writeFileSync } from "node:fs";
import { captureSamples } from "./capture.ts";

const folder = "test/compatibility/samples";
const samples = await captureSamples();
writeFileSync(`${folder}/${readdirSync(folder).length + 1}.json`, `${JSON.stringify(samples, null, 2)}\n`);
