import pMap from "p-map";
import { Machines } from "../../agents/cluster/state/machines.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { machinesResource } from "../../infra/local/kubernetes/machines.ts";
import { decideAccess } from "../../rules/machines/access.ts";
import { accessReview, machineGroup, machineUserPrefix } from "../../schemas/kubernetes/machines.ts";
import { startAuthorizedCluster } from "../support/machines.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const [rounds, decisions] = [15, 100_000];

/** The webhook's whole decision, from a review's text to its answer's, on the real cache of Machines from a real API server. */
export async function run() {
  const workspace = testWorkspace();
  try {
    const { api } = await startAuthorizedCluster(workspace);
    const sizes = [];
    for (const count of [50, 5000]) {
      const namespace = `fleet-${count}`;
      await api.apply(resources.namespaces, { metadata: { name: namespace } });
      const names = Array.from({ length: count }, (_, at) => `machine-${String(at).padStart(4, "0")}`);
      await pMap(
        names,
        (name) => api.put({ ...machinesResource, namespace }, { metadata: { name, labels: { node: name } } }),
        {
          concurrency: 16,
        },
      );
      const machines = new Machines(
        { api: "gardener", namespace, poolLabel: "pool" },
        { api, clock: systemClock, log: silentLog, signal: workspace.signal },
      );
      await workspace.processes.waitUntil("apiServer", async () => machines.isWatching);
      sizes.push({ count, find: machines.find, reviews: names.map(reviewFor), samples: [] });
    }

    const floor = [];
    for (let round = 0; round < rounds; round++) {
      for (const { find, reviews, samples } of sizes)
        samples.push(
          await each(reviews, (text) =>
            JSON.stringify(decideAccess(accessReview.parse(JSON.parse(text)).spec, find, "hallpass")),
          ),
        );
      floor.push(await each(sizes[1].reviews, (text) => JSON.stringify({ allowed: Boolean(JSON.parse(text)) })));
    }
    const [few, many, bare] = [...sizes.map(({ samples }) => samples), floor].map((samples) => percentile(samples, 50));
    printRow(`Median of ${rounds}`, "µs", "Ratio");
    for (const [label, cost] of [
      ["50 Machines", few],
      ["5,000 Machines", many],
      ["Floor: parse and answer", bare],
    ])
      printRow(label, cost.toFixed(2), (cost / bare).toFixed(2));
    judge("5,000 cost within a fifth of what 50 do", many <= 1.2 * few);
  } finally {
    await workspace.close();
  }
}

function reviewFor(name: string) {
  const resourceAttributes = { verb: "patch", version: "v1", resource: "nodes", name };
  return JSON.stringify({
    kind: "SubjectAccessReview",
    spec: { user: machineUserPrefix + name, groups: [machineGroup, "system:authenticated"], resourceAttributes },
  });
}

/** In microseconds. The loop never yields, so a decision that needed I/O could not have its answer. */
async function each(reviews: string[], answer: (review: string) => string) {
  const ms = await timed(() => {
    for (let at = 0; at < decisions; at++)
      if (answer(reviews[at % reviews.length]) !== '{"allowed":true}') throw new Error("A right was denied.");
  });
  return (1000 * ms) / decisions;
}
