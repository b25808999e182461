import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { resources } from "../../clients/kubernetes/resources.ts";
import { valueAt } from "../../rules/documents/values.ts";
import { workloadKindOf } from "../../rules/workload/read.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { effort } from "../support/arbitrary-pods.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { corpusFiles, corpusPath } from "../support/corpus.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { controllerFor, documentsIn, pod, yaml } from "../support/objects.ts";

const namespace = "enforced";

function podFrom(controller) {
  const { metadata, spec } = valueAt(controller, workloadKindOf(controller).template);
  return { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "from-template", namespace }, spec };
}

describeWith(clusterPrograms, "the API server agrees with check", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    it = await startCluster({ controllers: ["statefulset"] });
    await it.addNamespace(namespace);
  });
  afterAll(() => it?.stop());

  /** Takes a manifest from denied to admitted, comparing verdicts at both ends. `alsoPods` tries each template as a Pod. */
  async function fromDeniedToAdmitted(name, objects, alsoPods = true) {
    const input = yaml(...objects);
    const subjects = objects.map((object) => (alsoPods ? [object, podFrom(object)] : [object]));
    const denials = () => Promise.all(subjects.map((forms) => Promise.all(forms.map(it.denial))));

    const denied = await hallpass(["check", "-", "-o", "json"], { input });
    const exemptionsIn = (denial = "") => [
      ...new Set([...denial.matchAll(/\[denied by ([\w-]+)\]/g)].map(([, name]) => name)),
    ];
    expect(denied.status).toBe(1);
    expect((await denials()).map((forms) => forms.map(exemptionsIn))).toEqual(
      denied.json().map(({ needs }, at) => subjects[at].map(() => needs)),
    );

    const path = it.upload(name, (await hallpass(["generate", "-"], { input })).stdout);
    const offline = await Promise.all([
      hallpass(["verify", path]),
      hallpass(["check", "-", "--allowlist", path], { input }),
    ]);
    expect(offline).toMatchObject([{ status: 0, stderr: "" }, { status: 0 }]);

    await it.sync("subject", [name]);
    await it.ready("subject");
    expect((await denials()).flat().filter(Boolean)).toEqual([]);
  }

  async function uninstall(object, heldPath?: string) {
    await it.sync("subject", []);
    if (heldPath) await it.releaseHolds(heldPath);
    await expect.poll(() => it.denial(object)).toBeDefined();
  }

  test("for every kind of controller", async () => {
    const objects = workloadKinds
      .slice(1)
      .map(({ kind }) => controllerFor(kind, pod({ metadata: { name: "kinds", namespace } })));
    await fromDeniedToAdmitted("kinds.yaml", objects);
    await uninstall(objects[0]);
  });

  test("for a StatefulSet, and the Pod that its controller really makes", async () => {
    const [set] = documentsIn(readFileSync(new URL("statefulset.yaml", import.meta.url)));
    await fromDeniedToAdmitted("stateful.yaml", [set], false);

    await it.api.put(resourceOf(set), set);
    const pods = resourceOf(podFrom(set));
    await expect.poll(() => it.api.get(pods, "block-cache-0")).toBeDefined();

    const { stdout: input } = await it.kubectl(["get", "statefulsets,pods", "-n", namespace, "-o", "yaml"]);
    const dumped = await hallpass(
      ["check", "-", "--allowlist", `${it.stack.description.bucket}/stateful.yaml`, "-o", "json"],
      { input },
    );
    expect(input).toContain("kube-api-access-");
    expect(dumped.json()).toMatchObject([{ allowlist: "block-cache" }, { kind: "Pod", allowlist: "block-cache" }]);

    await uninstall({ ...set, metadata: { name: "another", namespace } }, "stateful.yaml");
    expect(
      await it.kubectl(["patch", "-n", namespace, "statefulset/block-cache", '-p={"spec":{"replicas":0}}']),
    ).toMatchObject({ status: 0 });
  });

  describeWith(["corpus"], "for vendors' files", () => {
    // The full tier takes them all.
    test.each(corpusFiles("workloads").filter((_, at) => effort > 1 || at % 6 === 0))("%s", async (file) => {
      const objects = documentsIn(readFileSync(corpusPath(file))).filter(workloadKindOf);
      for (const object of objects) {
        object.metadata.namespace = namespace;
        const { serviceAccountName, serviceAccount, priorityClassName } = podFrom(object).spec;
        await it.addNamespace(namespace, serviceAccountName ?? serviceAccount ?? "default");
        if (priorityClassName && !priorityClassName.startsWith("system-")) {
          await it.kubectl(["create", "priorityclass", priorityClassName, "--value=1"]);
        }
      }
      await fromDeniedToAdmitted(file, objects);
      await it.sync("subject", []);
      await it.ready("subject");
    });

    test("their allowlists install whole, and their synchronizers fit the CRD", async () => {
      const files = corpusFiles("allowlists").filter((file) => !file.includes("qa-regex"));
      for (const file of files) it.upload(file, readFileSync(corpusPath(file)));
      await it.sync("vendors", files);
      await it.ready("vendors");
      for (const file of files) {
        const [{ metadata, ...body }] = documentsIn(readFileSync(corpusPath(file)));
        expect(await it.view(metadata.name)).toMatchObject(body);
      }

      const { stdout, stderr } = await it.kubectl(["apply", "--dry-run=server", "-f", corpusPath("synchronizers")]);
      expect(stdout.trim().split("\n")).toHaveLength(corpusFiles("synchronizers").length - 1);
      expect(stderr).toContain("slurm-worker-synchronizer");
      await it.api.delete(resources.synchronizers, "vendors");
    });
  });
});
