import pMap from "p-map";
import manifest from "../../package.json" with { type: "json" };
import { append } from "../../rules/collections/lists.ts";
import { cycloneDxOf, type Listing } from "../../rules/inventory/cyclonedx.ts";
import { inventoryGaps, type NodeInventory } from "../../rules/inventory/nodes.ts";
import { type BuildAnswer, type BuildQuery, queryBuild } from "../../rules/inventory/query.ts";
import { type InventoryItem, itemsIn } from "../../rules/inventory/workloads.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, truncateList } from "../../rules/text/printable.ts";
import { isoTime, toTheSecond } from "../../schemas/time.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, withFleet } from "../fleet/connect.ts";
import { type Inventory, readInventory } from "../fleet/inventory.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { answerAsJson, buildAsJson, describeAnswer, nameOfBuild } from "../inventory/describe.ts";
import { type QueryOptions, queryFrom, statusFor } from "../inventory/query.ts";
import { print, printJson, warn } from "../output/print.ts";
import { table } from "../output/table.ts";
import type { ExitStatus } from "../process/exit-status.ts";

interface InventoryOptions extends FleetOptions, QueryOptions {
  cluster?: string[];
  namespace?: string;
  allowlist?: string;
}

type Row = InventoryItem & BuildAnswer;
type Answered = Pick<Inventory, "nodes" | "builds"> & { rows: Row[] };

export async function inventory(options: InventoryOptions): Promise<ExitStatus> {
  const config = onlyClusters(await readFleetConfig(options), options.cluster);
  const query = await queryFrom(options, config);
  const { rows, nodes, builds, gaps } = await withFleet(config, (fleet) => ask(fleet, query, options));
  const { output } = options;
  if (output === "json") printJson(asJson({ rows, nodes, builds }));
  else if (output === "cyclonedx") printJson(cycloneDxOf(listingsOf(rows, builds), manifest.version));
  else if (nodes.length > 0)
    print(
      rows.length > 0 ? tableOf(rows, builds).join("\n") : `Nothing matches, on ${pluralize(nodes.length, "node")}.`,
    );
  for (const gap of gaps) warn(gap);
  return statusFor(query, rows, gaps.length > 0);
}

async function ask(
  fleet: FleetReader,
  query: BuildQuery & { gaps?: string[] },
  { namespace, allowlist }: InventoryOptions,
): Promise<Answered & { gaps: string[] }> {
  const { nodes, builds, withFunctions } = await readInventory(fleet);
  const items = itemsIn(
    nodes,
    (it) =>
      (namespace ?? it.namespace) === it.namespace && (allowlist === undefined || it.allowlists.includes(allowlist)),
  );
  // A build's functions are let go as soon as it has its answer.
  async function answerFor(id: string): Promise<[string, BuildAnswer]> {
    const build = builds.get(id);
    return [id, queryBuild(build && (query.advisories ? await withFunctions(build) : { build }), query)];
  }
  const answers = new Map(await pMap(unique(items.map(({ build }) => build)), answerFor, { concurrency: 8 }));
  const rows = items.flatMap((item): Row | [] => {
    const answer = answers.get(item.build);
    return answer && (answer.answer !== "no" || answer.advisories.length > 0) ? { ...item, ...answer } : [];
  });
  return { rows, nodes, builds, gaps: [...(query.gaps ?? []), ...(await gapsIn(fleet, nodes))] };
}

function tableOf(rows: Row[], builds: Inventory["builds"]): string[] {
  return table(
    ["CLUSTER", "NAMESPACE", "WORKLOAD", "CONTAINER", "PODS", "MODULE", "VERSION", "GO", "IMAGE DIGEST", "REPORTED"],
    rows.map((row) => {
      const { cluster, namespace, workload, container, pods, imageDigest } = row;
      const build = builds.get(row.build);
      const oldest = pods.map(({ reportedAt }) => reportedAt).sort()[0] ?? 0;
      const facts = [
        nameOfBuild(build),
        build?.module?.version,
        build?.goVersion,
        imageDigest?.slice(0, 19),
        toTheSecond(oldest),
      ];
      return {
        cells: [cluster, namespace, `${workload.kind}/${workload.name}`, container, String(pods.length), ...facts].map(
          (it) => it ?? "-",
        ),
        notes: describeAnswer(row),
      };
    }),
  );
}

function asJson({ rows, nodes, builds }: Answered): object {
  return {
    items: rows.map(({ answer, modules, advisories, doubt, ...item }) => ({
      ...item,
      ...answerAsJson({ answer, modules, advisories, doubt }),
    })),
    builds: Object.fromEntries(rows.map(({ build }) => [build, buildAsJson(builds.get(build))])),
    nodes: nodes.map(({ cluster, node, reportedAt, counters }) => ({
      cluster,
      name: node,
      reportedAt: isoTime(reportedAt),
      counters,
    })),
  };
}

function listingsOf(rows: Row[], builds: Inventory["builds"]): Listing[] {
  const listings = new Map<string, Listing>();
  for (const { build: id, advisories, cluster, namespace, workload, container, imageDigest } of rows) {
    const build = builds.get(id);
    const listing = listings.get(id) ?? { name: nameOfBuild(build), build, advisories, properties: [] };
    listing.properties.push([
      "runs-in",
      [`${cluster}/${namespace}/${workload.kind}/${workload.name}`, container, imageDigest].filter(Boolean).join(" "),
    ]);
    listings.set(id, listing);
  }
  return [...listings.values()];
}

/** What the answer cannot speak for. */
async function gapsIn(fleet: FleetReader, nodes: NodeInventory[]): Promise<string[]> {
  if (nodes.length === 0)
    return [
      "no node has reported. Node agents are off by default: set node.enabled=true in the chart, or try hallpass up --node",
    ];
  const summaries = (await fleet.workloadSummaries()).sort((a, b) => a.heardAt - b.heardAt);
  const busyNodes = new Map(summaries.map(({ cluster, nodes }) => [cluster, nodes]));
  const [byCluster, clustersWith] = [new Map<string, NodeInventory[]>(), new Map<string, string[]>()];
  for (const node of nodes) append(byCluster, node.cluster, node);
  for (const { name } of fleet.config.clusters)
    for (const gap of inventoryGaps(byCluster.get(name) ?? [], busyNodes.get(name) ?? 0, fleet.clock.now()))
      append(clustersWith, gap, name);
  return truncateList(
    [...clustersWith].map(([gap, names]) => `${gap}, in ${truncateList(names, 10).join(", ")}`),
    10,
  );
}
