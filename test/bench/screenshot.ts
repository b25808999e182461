import { startPage } from "../../infra/local/services/page.ts";
import { openBrowser } from "../support/browser.ts";
import { simulateFleet } from "../support/simulated-fleet.ts";
import { testWorkspace } from "../support/workspace.ts";

// Takes the README's picture. Usage: npm run set-up && npx tsx test/bench/screenshot.ts
const workspace = testWorkspace();
const browser = await openBrowser();
try {
  const clusters = ["prod", "staging", "edge"].flatMap((tier) =>
    ["eu-1", "eu-2", "us-1", "us-2", "us-3", "ap-1"].map((region) => `${tier}-${region}`),
  );
  await simulateFleet(workspace, clusters, [
    "block-storage",
    "cni",
    "gpu-plugin",
    "log-shipper",
    "mesh-init",
    "node-metrics",
    "node-tuner",
    "time-sync",
  ]);
  const page = await browser.newPage({ viewport: { width: 1180, height: 720 } });
  await page.goto(await startPage(workspace));
  await page.locator(".cell.failed").first().click();
  await page.getByText("its name is taken").waitFor();
  await page.screenshot({ path: "docs/fleet.png", fullPage: true });
} finally {
  await browser.close();
  await workspace.close();
}
