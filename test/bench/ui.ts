import { startPage } from "../../infra/local/services/page.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { openBrowser } from "../support/browser.ts";
import { simulateFleet } from "../support/simulated-fleet.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, memoryOf, percentile, printRow, timed } from "./figures.ts";

const size = 1000;
const loads = 5;

export async function run() {
  const workspace = testWorkspace();
  await findProgram("chromium", workspace);
  const browser = await openBrowser();
  try {
    const names = (prefix: string) =>
      Array.from({ length: size }, (_, at) => `${prefix}-${String(at).padStart(4, "0")}`);
    await simulateFleet(workspace, names("cluster"), names("allowlist"));
    const startedAt = performance.now();
    const url = await startPage(workspace);

    /** From a new tab to a search that has been typed and answered. */
    async function use(address: string) {
      const page = await browser.newPage();
      const ms = await timed(async () => {
        await page.goto(address);
        await page.getByLabel("Find an allowlist").fill("allowlist-0777", { timeout: 300_000 });
        await page.locator("th", { hasText: "allowlist-0777" }).waitFor();
      });
      return { page, ms };
    }

    const first = await use(url);
    const usableAt = performance.now() - startedAt;
    await first.page.locator(".tile", { hasText: /All reporting|not reporting/ }).waitFor({ timeout: 300_000 });
    const wholeAt = performance.now() - startedAt;
    const views = {};
    for (const [name, sign] of [
      ["Findings", ".items li"],
      ["Denials", ".columns"],
      ["Privileges", ".grants"],
    ])
      views[name] = await timed(async () => {
        await first.page.getByRole("navigation").getByText(name).click();
        await first.page.locator(sign).first().waitFor({ timeout: 300_000 });
      });
    await first.page.close();

    const floorUrl = `data:text/html,<input aria-label="Find an allowlist"><table><tr><th>allowlist-0777</table>`;
    const samples = { page: [], floor: [] };
    for (let round = 0; round < loads; round++)
      for (const [which, address] of [
        ["page", url],
        ["floor", floorUrl],
      ]) {
        const { page, ms } = await use(address);
        samples[which].push(ms);
        await page.close();
      }

    const [median, worst, floor] = [
      percentile(samples.page, 50),
      percentile(samples.page, 100),
      percentile(samples.floor, 50),
    ];
    const inMs = (ms: number) => `${Math.round(ms)} ms`;
    console.log(`${size} clusters, each with all ${size} allowlists`);
    printRow("Open the page and search: median, worst", inMs(median), inMs(worst));
    printRow("The same on a static page, and the ratio", inMs(floor), (median / floor).toFixed(1));
    for (const [name, ms] of Object.entries(views)) printRow(`First visit to ${name}`, inMs(ms));
    printRow("From starting hallpass ui: usable, every cluster read", inMs(usableAt), inMs(wholeAt));
    printRow("Its peak memory", `${memoryOf(workspace.processes.pids.ui, "VmHWM").toFixed(0)} MB`);
    judge("usable within 2 s", worst <= 2000);
  } finally {
    await browser.close();
    await workspace.close();
  }
}
