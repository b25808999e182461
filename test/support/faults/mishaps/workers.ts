import { cpSync, readFileSync, rmSync } from "node:fs";
import { systemClock } from "../../../../clients/control/clock.ts";
import { layout } from "../../../../infra/operator/layout.ts";
import { unitMs } from "../../../../schemas/time.ts";
import { outputOf } from "../../command.ts";
import { skewedBy } from "../../doctor.ts";
import { startMinio } from "../../minio.ts";
import { yaml } from "../../objects.ts";
import { testWorkspace } from "../../workspace.ts";
import { becomes, ended, eventually, same } from "./checks.ts";
import { type Fleet, fileOf, folders, podOf } from "./fleet.ts";
import type { Mishap, Mishaps } from "./mishap.ts";
import { witnessed } from "./witness.ts";

// Workers that disagree with each other, or about the time.

/** Makes a place for the source that has the usual files and one more. It gives the source's settings, and the worker's environment. */
type Place = (extra: string) => Promise<{ source: object; env?: object }>;

const [listEveryMs, listings] = [300, 10];
const keyOf = (name: string) => `${folders.others}/${name}.yaml`;

/** The older worker's place has one file that the newer's lacks, and the reverse. Both list it often, so a fight would show. */
function rollingChange(fleet: Fleet, setting: string, place: Place, cleanUp?: () => Promise<unknown>): Mishap {
  const [older, newer, original] = [`older-${setting}`, `newer-${setting}`, fleet.config()];
  const configFor = async (name: string) => {
    const { source, env } = await place(name);
    const sources = [{ ...original.sources[0], folder: undefined, ...source }];
    return { env, text: yaml({ ...fleet.config(), sources, reconcileEvery: `${listEveryMs}ms` }) };
  };
  const admitted = () => Promise.all([older, newer].map((name) => fleet.admits(podOf(name))));
  const counts = async (type: string) => {
    const lines = (await outputOf(fleet.run("events", "--since", "1h", "--type", type, "-o", "json"))).split("\n");
    return [older, newer].map((name) => lines.filter((line) => line.includes(keyOf(name))).length);
  };
  const generation = async () =>
    (await fleet.run("status", "-o", "json")).json().files.find(({ path }) => path === keyOf(newer)).generation;
  let first: Awaited<ReturnType<typeof configFor>>;
  let second: typeof first;
  return {
    name: `Two workers with different ${setting}s`,
    async prepare() {
      [first, second] = [await configFor(older), await configFor(newer)];
      await fleet.workspace.processes.stop("worker");
      fleet.write(layout.config, first.text);
      await fleet.startWorker("worker", layout.config, first.env);
      await becomes("the older and the newer file admit", admitted, [true, false]);
    },
    async inflict() {
      fleet.write("newer.yaml", second.text);
      await fleet.startWorker("newerWorker", "newer.yaml", second.env);
      await becomes("the older and the newer file admit", admitted, [false, true]);
    },
    async inspect() {
      // In a rolling change, a worker may also restart with the older settings.
      await fleet.startWorker("worker", layout.config, first.env);
      await becomes("the older and the newer file admit", admitted, [false, true]);
      const settled = await generation();
      await systemClock.sleep(listings * listEveryMs);
      same("the newer file's generation", await generation(), settled);
      same("the older and the newer file admit", await admitted(), [false, true]);
      const [installs, removals] = await Promise.all([counts("installed"), counts("removed")]);
      return `installs and removals: ${installs[0]} and ${removals[0]} of the older file, ${installs[1]} and ${removals[1]} of the newer`;
    },
    async mend() {
      await fleet.workspace.processes.stop("newerWorker");
      await fleet.edit((it) =>
        Object.assign(it, { sources: original.sources, reconcileEvery: original.reconcileEvery }),
      );
      await becomes("the older and the newer file admit", admitted, [false, false]).finally(cleanUp);
    },
  };
}

export const workerMishaps: Mishaps = (fleet) => {
  const inFolder: Place = async (extra) => {
    cpSync(fleet.path(fleet.bucket()), fleet.path(extra), { recursive: true });
    fleet.write(`${extra}/${keyOf(extra)}`, fileOf(extra));
    return { source: { folder: extra } };
  };
  const sites = [];
  const inMinio: Place = async (extra) => {
    sites.push(testWorkspace());
    const { endpoint, createBucket } = await startMinio(sites.at(-1));
    const bucket = await createBucket("allowlists");
    for (const key of [keyOf("unused"), ...witnessed.map((name) => `${folders.workloads}/${name}.yaml`)])
      await bucket.put(key, readFileSync(fleet.path(`${fleet.bucket()}/${key}`)));
    await bucket.put(keyOf(extra), fileOf(extra));
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = process.env;
    return { source: { url: "s3://allowlists", endpoint }, env: { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } };
  };
  const stopMinios = () => Promise.all(sites.splice(0).map(({ close }) => close()));
  fleet.workspace.defer(stopMinios);

  const files = [];
  return [
    rollingChange(fleet, "folder", inFolder),
    rollingChange(fleet, "endpoint", inMinio, stopMinios),
    {
      name: "A worker runs once with its clock a day ahead",
      async inflict() {
        await fleet.startWorker("worker", layout.config, skewedBy(unitMs.d));
        files.push(await fleet.install("meanwhile"));
        await fleet.startWorker("worker", layout.config);
        files.push(await fleet.install("afterwards"));
        await eventually(async () => ended(await fleet.run("status"), 0, "The clock of the worker", "h ahead"));
      },
      async mend() {
        for (const file of files) rmSync(file);
        await becomes("meanwhile is admitted", () => fleet.admits(podOf("meanwhile")), false);
      },
    },
  ];
};
