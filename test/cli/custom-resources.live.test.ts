import { expect, test } from "vitest";
import { hallpass } from "../support/command.ts";
import { customResource, customResources } from "../support/custom-resources.ts";
import { allowlist, controllerFor, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const kinds = customResources(pod().spec);
const run = (args, ...objects) => hallpass([...args, "-"], { input: yaml(...objects) });
const lineOf = (text, objects) =>
  yaml(...objects)
    .split("\n")
    .findIndex((line) => line.includes(text)) + 1;
const byReference = (kind) =>
  customResource("argoproj.io/v1alpha1", "Rollout", { workloadRef: { kind, name: "agent" } }, { name: "canary" });

test("what generate writes for custom resources admits them, and says who must hold it", async ({ onTestFinished }) => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const generated = await run(["generate"], ...Object.values(kinds));
  expect(generated.stderr).toMatch(/^Rollout: .*hallpass.io\/requesters.*serviceaccount:argo-rollouts:argo-rollouts/m);
  expect(generated.stderr).toContain("RayCluster: its operator may add to the template");

  const file = scratch.write("all.yaml", generated.stdout);
  const checked = await run(["check", "--allowlist", file, "-o", "json"], ...Object.values(kinds));
  expect(checked.json().map(({ kind, allowed }) => allowed && kind)).toEqual(Object.keys(kinds));
  expect(checked.json()[0].template).toBe("spec.template.spec");
});

test("a kind that is passed over is named once, and built-in kinds are not", async () => {
  const prometheus = customResource("monitoring.coreos.com/v1", "Prometheus", {});
  const ordinary = [
    customResource("v1", "Service", {}),
    customResource("networking.k8s.io/v1", "Ingress", {}),
    allowlist(),
  ];
  const { stderr } = await run(["check"], pod(), prometheus, prometheus, byReference("Deployment"), ...ordinary);
  expect(stderr).toBe(
    "warning: passed over, for want of a whole pod template: Prometheus.monitoring.coreos.com (2), Rollout.argoproj.io (1). " +
      "If they make pods, check those with --cluster\n",
  );
});

const podTemplate = { apiVersion: "v1", kind: "PodTemplate", metadata: pod().metadata, template: { spec: pod().spec } };

test.each([
  ["JobSet", [kinds.JobSet]],
  ["Rollout", [byReference("Deployment"), controllerFor("Deployment", pod())]],
  ["Rollout", [byReference("PodTemplate"), podTemplate]],
])("SARIF points to the line in the template of a %s: case %#", async (kind, objects) => {
  const [result] = (await run(["check", "-o", "sarif"], ...objects)).json().runs[0].results;
  expect(result.message.text).toContain(`${kind} tools/`);
  expect(result.locations[0].physicalLocation.region.startLine).toBe(lineOf("hostPID", objects));
});

test("a faulty template is an error that names its line and field", async () => {
  const objects = [customResources(pod({ hostPID: "no thanks" }).spec).ScaledJob];
  expect(await run(["check"], ...objects)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`:${lineOf("hostPID", objects)}: spec.jobTargetRef.template.spec.hostPID: `),
  });
});

test("an allowlist for a whole pod does not admit a SidecarSet", async ({ onTestFinished }) => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const container = { securityContext: { privileged: true } };
  const set = customResource("apps.kruise.io/v1alpha1", "SidecarSet", {
    containers: pod({ container }).spec.containers,
  });
  const whole = yaml(allowlist({ entry: { ...container, env: [{ name: "IS_INJECTED" }] } }));
  const sidecar = (await run(["generate"], set)).stdout;
  const statusWith = async (text) => (await run(["check", "--allowlist", scratch.write("a.yaml", text)], set)).status;
  expect([await statusWith(whole), await statusWith(sidecar)]).toEqual([1, 0]);
});

test("a template of an unknown kind that does not parse is passed over, and its field is named", async () => {
  const wrapper = customResource("example.com/v1", "Template", { objects: [pod({ hostPID: "$HOST" })] });
  expect(await run(["check"], pod({ hostPID: false }), wrapper)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining(
      "Template.example.com tools/agent is passed over. Not judged: spec.objects[0].spec.hostPID.",
    ),
  });
});

test("a Rollout is judged by its own template as well as by the one that it refers to", async () => {
  const lender = controllerFor("Deployment", pod({ hostPID: false }));
  async function verdictsWith(template, ...others) {
    const rollout = byReference("Deployment");
    const checked = await run(["check", "-o", "json"], { ...rollout, spec: { ...rollout.spec, template } }, ...others);
    return checked.json().flatMap(({ kind, allowed }) => (kind === "Rollout" ? allowed : []));
  }
  expect(await verdictsWith({ spec: pod().spec }, lender)).toEqual([false, true]);
  expect(await verdictsWith({ spec: pod().spec })).toEqual([false]);
  expect(await verdictsWith({ spec: { containers: [] } }, lender)).toEqual([true]);
});

test("--prune keeps what nothing matched only if what was passed over may make pods", async ({ onTestFinished }) => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const second = pod({ hostIPC: true, metadata: { name: "second", namespace: "elsewhere" } });
  const file = scratch.write("two.yaml", (await run(["generate"], pod(), second)).stdout);
  const pruneBeside = (resource) => run(["generate", "--update", file, "--prune"], pod(), resource);

  const kept = await pruneBeside(byReference("Deployment"));
  expect(kept).toMatchObject({ status: 0, stdout: expect.stringContaining("hostIPC") });
  expect(kept.stderr).toMatch(/Kept, though nothing matched: .*second.*Rollout.argoproj.io tools\/canary/);
  const dropped = await pruneBeside(customResource("monitoring.coreos.com/v1", "ServiceMonitor", {}));
  expect(dropped).toMatchObject({ status: 0, stdout: expect.not.stringContaining("hostIPC") });
});
