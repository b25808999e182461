import { once } from "node:events";
import { get } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { noTotals } from "../../rules/use/history.ts";
import { idOfBuild } from "../../schemas/images/build.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { noProcesses } from "../../schemas/records/inventory.ts";
import { goBuild } from "../support/advisories.ts";
import { openBrowser } from "../support/browser.ts";
import { quickResync, resourceOf, startCluster } from "../support/cluster.ts";
import { greedy } from "../support/drift.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, askGateway, runPod } from "../support/nodes.ts";
import { yaml } from "../support/objects.ts";

const markup = `<img src=x onerror="document.title='owned'">`;

describeWith([...clusterPrograms, "chromium"], "the fleet's page, in Chromium", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let [browser, page, ids] = [undefined, undefined, undefined];
  const [faults, requests] = [[], []];
  const shows = (text: string | RegExp) => page.getByText(text).first().waitFor({ timeout: 60_000 });
  const visit = (view: string) => page.getByRole("navigation").getByText(view).click();
  const focused = () =>
    page.evaluate(() => document.activeElement.getAttribute("aria-label") ?? document.activeElement.textContent);
  /** With HALLPASS_SCREENSHOTS naming a folder, to look at. */
  const snap = (name: string) =>
    process.env.HALLPASS_SCREENSHOTS &&
    page.screenshot({ path: `${process.env.HALLPASS_SCREENSHOTS}/${name}.png`, fullPage: true });

  beforeAll(async () => {
    it = await startCluster({
      page: true,
      intervals: quickResync,
      gateway: {},
      pipeline: async () => ({ reconcileEvery: "1s" }),
    });
    await it.addNamespace("tools");
    browser = await openBrowser();
    page = await browser.newPage({ viewport: { width: 1180, height: 700 } });
    page
      .on("pageerror", (error) => faults.push(error.message))
      .on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    await page.goto(it.stack.pageUrl);
  });
  afterAll(async () => {
    await browser?.close();
    await it?.stop();
  });

  test("an empty fleet says what to do first", async () => {
    await shows("hallpass generate daemonset.yaml");
    await snap("empty");
    await visit("Inventory");
    await shows("Node agents are off by default");
    await visit("Fleet");
  });

  test("uploads appear with no reload, and the keyboard alone reaches each one's state", async () => {
    await it.sync("all", ["*"]);
    it.upload("net.yaml", yaml(greedy().allowlist));
    it.upload(
      "<b>bad.yaml",
      `apiVersion: auto.gke.io/v1\nkind: WorkloadAllowlist\nmetadata: {name: bad}\n${JSON.stringify(markup)}: 1`,
    );
    await page.getByLabel("net in local: installed").waitFor({ timeout: 60_000 });
    await shows("<b>bad.yaml");
    await page.getByLabel("Find a cluster or group").focus();
    await page.keyboard.press("Tab");
    expect(await focused()).toBe("<b>bad.yaml in local: not asked for");
    await shows(/onerror.*unknown field/);
    await snap("fleet");
    await page.keyboard.press("ArrowDown");
    await shows(/Generation \d+ is in force/);
    await page.keyboard.press("Tab");
    expect(await focused()).toBe("What it grants");
    await page.keyboard.press("Enter");
    await shows("No node has watched it");
  });

  test("an allowlist's chart sets granted beside used, as its node reports", async () => {
    const token = await addNode(it.api, "n");
    const ask = async (path, body?) => (await askGateway(it.stack.cluster.admission.gateway, token, path, body)).body;
    ids = await runPod(it.api, greedy({ nodeName: "n" }).pod);
    // The gateway learns of the pod before its container, and takes a container that it does not know to have ended.
    await expect.poll(async () => (await ask(nodeRoutes.use)).pods).toMatchObject([{ containers: [ids.container] }]);
    const totals = {
      ...noTotals(),
      capabilities: { NET_ADMIN: 1234 },
      mounts: { "/host/etc": { reads: 7, writes: 0 } },
    };
    const run = {
      pod: ids.pod,
      id: ids.container.slice(0, 12),
      position: 0,
      totals,
      programs: [{ path: `/tmp/${markup}\u202e`, origin: "written" }],
      since: Date.now() - 7_200_000,
      isFromStart: true,
      isOver: false,
    };
    await ask(nodeRoutes.totals, { at: Date.now(), lacks: {}, runs: [run] });
    const build = goBuild("example.com/net", { "golang.org/x/net": "v0.17.0", [markup]: "v1.0.0" });
    await ask(nodeRoutes.inventory, {
      counters: noProcesses(),
      containers: [{ pod: ids.pod, container: ids.container, builds: [idOfBuild(build)] }],
    });
    await ask(nodeRoutes.builds, { builds: [build] });

    await shows("main has only NET_ADMIN");
    const rows = await page.locator(".grants tbody tr").allInnerTexts();
    expect(rows.map((row) => row.replace(/\s+/g, " "))).toEqual(
      expect.arrayContaining([
        "NET_ADMIN by privileged 1,234 used",
        "/host/etc host path /srv/etc read and write 7 only read",
      ]),
    );
    await shows("can use every capability and every device of the host, and so control the node");
    await snap("privileges");
  });

  test("findings, denials and the inventory show a cluster's text as text", async () => {
    await visit("Findings");
    await shows(`it ran /tmp/${markup}\\u202e`);
    await snap("findings");
    await visit("Denials");
    const denied = greedy({ metadata: { name: "greedy" }, container: { args: [markup] } }).pod;
    await expect(it.api.put(resourceOf(denied), denied)).rejects.toThrow("needs an allowlist");
    await shows(/containers\[main\].args: "<img src=x/);
    await shows(/1 blocked, 0 let through/);
    await snap("denials");
    await visit("Inventory");
    await page.getByLabel("Module, image or workload").fill("X/NET onerror");
    await shows(/golang.org\/x\/net v0.17.0\s+<img/);
    await snap("inventory");
    await page.getByLabel("Module, image or workload").fill("absent");
    await shows("0 programs on 1 node");
    expect(await page.title()).toBe("Inventory · Hallpass");
  });

  test("it follows the system's theme, unless it is told otherwise", async () => {
    const isDark = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]) < 64);
    await visit("Privileges");
    await shows("NET_ADMIN");
    const inLight = await isDark();
    await page.emulateMedia({ colorScheme: "dark" });
    await page.setViewportSize({ width: 420, height: 700 });
    await snap("dark");
    expect([inLight, await isDark(), await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
      false,
      true,
      420,
    ]);
    await page.getByLabel("Theme").selectOption("light");
    await expect.poll(isDark).toBe(false);
  });

  test("it has asked nothing of any other place, and has had no fault", () => {
    expect([requests.filter((url) => !url.startsWith(it.stack.pageUrl)), faults]).toEqual([[], []]);
  });

  test.each([
    [200, "/api/reviews", { host: "localhost:1" }],
    [403, "/", { host: "example.com" }],
    [403, "/api/live", { host: "127.0.0.1.example.com" }],
    [403, "/api/reviews", { "sec-fetch-site": "cross-site" }],
    [404, "/../package.json", {}],
    [405, "/api/reviews", {}, "POST"],
  ])("it answers %i to %s with %j", async (status, path, headers, method = "GET") => {
    const [response] = await once(get(it.stack.pageUrl, { path, headers, method, agent: false }), "response");
    expect(response.resume().statusCode).toBe(status);
  });

  test("it says when it is out of date, and catches up", async () => {
    await it.processes.stop("nats");
    await shows(/This page is out of date/);
    it.processes.start("nats");
    await page.getByText(/This page is out of date/).waitFor({ state: "hidden", timeout: 60_000 });
    await it.processes.stop("ui");
    await shows("Disconnected");
  });
});
