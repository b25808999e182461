import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { layout } from "../../../../infra/operator/layout.ts";
import { resourceOf } from "../../cluster.ts";
import { becomes, ended, same } from "./checks.ts";
import { type Fleet, fileOf, folders, podOf } from "./fleet.ts";
import type { Mishap, Mishaps } from "./mishap.ts";
import { atRest, witnessed } from "./witness.ts";

// Mistakes that would take a pass from a workload. `unused` is an allowlist on which none depends.

const keyOf = (name: string) => `${folders.workloads}/${name}.yaml`;

function areHeld({ holds }: Fleet, cause: string, names = witnessed) {
  const held = async () => (await holds()).map((it) => `${it.allowlists} ${it.cause}`).sort();
  return becomes("the holds", held, names.map((name) => `${name} ${cause}`).sort());
}

/** `files` are the names of all that the cluster has. */
export function swappedFolder(fleet: Fleet, name: string, files: string[]): Mishap {
  const [bucket, lost] = [() => fleet.path(fleet.bucket()), fleet.path("lost")];
  return {
    name,
    async inflict() {
      renameSync(bucket(), lost);
      mkdirSync(bucket());
      await areHeld(fleet, "emptied", files);
    },
    inspect: async () => same("unused is admitted", await fleet.admits(podOf("unused")), true),
    async mend() {
      rmSync(bucket(), { recursive: true });
      renameSync(lost, bucket());
      await becomes("the holds", fleet.holds, []);
      rmSync(await fleet.install("later"));
      await becomes("later is admitted", () => fleet.admits(podOf("later")), false);
    },
  };
}

export const lostPasses: Mishaps = (fleet) => {
  const { run, edit, admits } = fleet;
  const uploadAll = async (args?: string[]) => witnessed.map((name) => fleet.upload(keyOf(name), fileOf(name, args)));
  const moveTo = (group: string) => edit(({ clusters }) => Object.assign(clusters[0], { group }));
  const setSource = (changes: object) => edit(({ sources }) => Object.assign(sources[0], changes));

  /** Each is new, and has the pod of a workload that is held. */
  const newcomers = witnessed.map((name) => {
    const object = atRest("Deployment", name);
    return { ...object, metadata: { ...object.metadata, name: "newcomer" } };
  });
  const newcomersAre = (admitted: boolean) => async () =>
    same(
      "new workloads of the old shape are admitted",
      await Promise.all(newcomers.map(admits)),
      newcomers.map(() => admitted),
    );

  /** A deleted file whose hold is to end, so its workload is not the witness's. */
  function retiring(name: string) {
    const object = atRest("CronJob", name);
    return {
      async deleteFile() {
        const file = await fleet.install(name);
        await fleet.api.apply(resourceOf(object), object);
        rmSync(file);
        await areHeld(fleet, "deleted", [name]);
        same(`${name} is admitted`, await admits(podOf(name)), true);
      },
      hasEnded: () => becomes(`${name} is admitted`, () => admits(podOf(name)), false),
      remove: () => fleet.api.delete(resourceOf(object), name),
    };
  }
  const [released, expired, { hold }] = [retiring("released"), retiring("expired"), fleet.config().sources[0]];
  const [upgraded, upgradedKey] = [atRest("CronJob", "upgraded"), `${folders.others}/upgraded.yaml`];

  return [
    {
      name: "cluster update --group, to an empty folder",
      async inflict() {
        const before = fleet.read(layout.config);
        const result = await run("cluster", "update", "prod", "--group", "canary", "--timeout", "30s");
        ended(result, 1, "Nothing was changed", ...witnessed.map((name) => `tools/${name}`));
        same("the configuration", fleet.read(layout.config), before);
      },
    },
    {
      name: "The same edit, made in the file",
      inflict: () => moveTo("canary").then(() => areHeld(fleet, "unapproved")),
      mend: () => moveTo("production"),
    },
    swappedFolder(fleet, "The folder is swapped, under workloads", [...witnessed, "unused"]),
    {
      name: "The files are deleted",
      async inflict() {
        for (const name of witnessed) rmSync(fleet.path(`${fleet.bucket()}/${keyOf(name)}`));
        await areHeld(fleet, "deleted");
      },
      mend: () => uploadAll(),
    },
    {
      name: "A narrower upload",
      prepare: newcomersAre(true),
      inflict: () => uploadAll(["--other"]).then(() => areHeld(fleet, "replaced")),
      async inspect() {
        await newcomersAre(false)();
        const waited = await run("status", "--wait", keyOf(witnessed[0]), "--cluster", "prod", "-o", "json");
        same("status --wait", [waited.status, waited.json().outcome], [1, "held"]);
      },
      mend: () => uploadAll(),
    },
    {
      name: "A new binding",
      prepare: newcomersAre(true),
      async inflict() {
        await edit((it) => Object.assign(it, { bindings: [{ path: "production/*", namespaces: ["elsewhere"] }] }));
        await areHeld(fleet, "rebound");
      },
      inspect: newcomersAre(false),
      mend: () => edit((it) => Object.assign(it, { bindings: undefined })),
    },
    {
      name: "A synchronizer is edited",
      inflict: () => fleet.askFor("production/misspelt/*").then(() => areHeld(fleet, "unrequested")),
      mend: () => fleet.askFor(`${folders.workloads}/*`),
    },
    {
      name: "The source's trust settings are tightened",
      async inflict() {
        const { publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
        await setSource({ signedBy: [fleet.write("security.pub", publicKey.export({ type: "spki", format: "pem" }))] });
        await areHeld(fleet, "untrusted");
      },
      inspect: async () => same("unused is admitted", await admits(podOf("unused")), false),
      mend: () => setSource({ signedBy: undefined }),
    },
    {
      name: "A held workload comes to fit the narrower version",
      async prepare() {
        await fleet.install("upgraded");
        await fleet.api.apply(resourceOf(upgraded), upgraded);
        fleet.upload(upgradedKey, fileOf("upgraded", ["--other"]));
        await areHeld(fleet, "replaced", ["upgraded"]);
      },
      async inflict() {
        upgraded.spec.jobTemplate.spec.template.spec.containers[0].args = ["--other"];
        await fleet.api.apply(resourceOf(upgraded), upgraded);
        await becomes("the holds", fleet.holds, []);
      },
      mend: () => fleet.api.delete(resourceOf(upgraded), "upgraded"),
    },
    {
      name: "A hold is released",
      prepare: released.deleteFile,
      async inflict() {
        ended(await run("holds", "release", "--all", "--cluster", "prod", "--timeout", "30s"), 0, "Released 1 hold");
        await released.hasEnded();
      },
      mend: released.remove,
    },
    {
      name: "A hold of 5 s runs out",
      prepare: () => setSource({ hold: "5s" }).then(expired.deleteFile),
      inflict: expired.hasEnded,
      mend: () => expired.remove().then(() => setSource({ hold })),
    },
  ];
};
