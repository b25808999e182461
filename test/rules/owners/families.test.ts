import { expect, test } from "vitest";
import { additionsTo } from "../../../rules/admission/additions.ts";
import { familiesOf, fingerprintOf } from "../../../rules/owners/families.ts";
import { controllerFor, pod, workloadOf } from "../../support/objects.ts";

const member = (kind, name, owner, fields = {}) => {
  const object = pod({ metadata: { name }, ...fields });
  return {
    uid: name,
    owner: owner && { kind: owner, name: owner, uid: owner },
    workload: workloadOf(kind === "Pod" ? object : controllerFor(kind, object)),
  };
};
const heads = (...members) =>
  familiesOf(members).map(({ head, workloads }) => `${head.kind}/${head.name} ${workloads.length}`);

test("an operator's controllers are each a workload, and its Pods are one for each service account", () => {
  expect(
    heads(
      member("DaemonSet", "driver", "Policy"),
      member("DaemonSet", "exporter", "Policy"),
      member("Pod", "driver-x", "driver"),
    ),
  ).toEqual(["DaemonSet/driver 1", "DaemonSet/exporter 1"]);
  const pods = [
    member("Pod", "a", "Db"),
    member("Pod", "b", "Db", { hostIPC: true }),
    member("Pod", "c", "Db", { serviceAccountName: "backup" }),
  ];
  expect(heads(...pods)).toEqual(["Db/Db 2", "Db/Db 1"]);
});

test("what the API server fills in is not blamed on a webhook, and an added label is", () => {
  const annotations = { "container.apparmor.security.beta.kubernetes.io/main": "unconfined" };
  const template = workloadOf(pod({ metadata: { annotations } }));
  const filledIn = {
    serviceAccountName: "default",
    container: { securityContext: { appArmorProfile: { type: "Unconfined" } } },
  };
  const made = workloadOf(
    pod({ ...filledIn, metadata: { annotations, labels: { "cloud.google.com/matching-allowlist": "a" } } }),
  );
  expect(additionsTo(template, made)).toEqual(["metadata.labels[cloud.google.com/matching-allowlist]"]);
});

test("two pods that differ only in the device that they ask for have different shapes", () => {
  const asking = workloadOf(pod({ metadata: { annotations: { "hallpass.io/devices.main": "example.com/a=b" } } }));
  expect(fingerprintOf(asking)).not.toBe(fingerprintOf(workloadOf(pod())));
});
