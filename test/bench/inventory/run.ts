import { benchAgent } from "./agent.ts";
import { benchScan } from "./scan.ts";

export async function run() {
  await benchScan();
  await benchAgent();
}
