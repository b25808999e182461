import { modulesOf } from "../../rules/binaries/versions.ts";
import { itemsIn } from "../../rules/inventory/workloads.ts";
import { truncateList } from "../../rules/text/printable.ts";
import type { Build } from "../../schemas/images/build.ts";
import type { InventoryAnswer, InventoryHit } from "../../schemas/output/page.ts";
import type { Inventory } from "../fleet/inventory.ts";
import { nameOfBuild } from "../inventory/describe.ts";

const maxHits = 200;

/** Each word must be in one of a program's modules, or in the name of where it runs. Case does not count. */
export function searchInventory({ nodes, builds }: Inventory, query: string): InventoryAnswer {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matchingIn = (build: Build) =>
    modulesOf(build)
      .map(({ path, version }) => `${path} ${version ?? "(unknown)"}`)
      .filter((it) => words.some((word) => it.toLowerCase().includes(word)));
  const matching = new Map([...builds].map(([id, build]) => [id, matchingIn(build)]));
  const hits = itemsIn(nodes, () => true).flatMap(
    ({ cluster, namespace, workload, container, image, allowlists, pods, build }): InventoryHit | [] => {
      const [program, modules] = [nameOfBuild(builds.get(build)), matching.get(build) ?? []];
      const text = [cluster, namespace, workload.name, container, image, ...allowlists, program, ...modules]
        .join(" ")
        .toLowerCase();
      if (!words.every((word) => text.includes(word))) return [];
      return {
        cluster,
        workload: { namespace, ...workload },
        container,
        image,
        allowlists,
        pods: pods.length,
        program,
        modules: truncateList(modules, 5),
      };
    },
  );
  return { nodes: nodes.length, total: hits.length, hits: hits.slice(0, maxHits) };
}
