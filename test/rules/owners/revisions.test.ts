import { expect, test } from "vitest";
import { RevisionHistories } from "../../../rules/owners/revisions.ts";
import { workloadKindOf } from "../../../rules/workload/read.ts";
import { controllerFor, pod, workloadOf } from "../../support/objects.ts";

const deployment = (image) => controllerFor("Deployment", pod({ container: { image } }));

function replicaSet(image, revision, uid = "mine") {
  const owner = { apiVersion: "apps/v1", kind: "Deployment", name: "agent", uid, controller: true };
  const annotations = { "deployment.kubernetes.io/revision": revision };
  return { metadata: { annotations, ownerReferences: [owner] }, spec: deployment(image).spec };
}

function revisionsOf(image, kept) {
  const [histories, object] = [new RevisionHistories(), deployment(image)];
  histories.addController("mine", workloadKindOf(object), object, workloadOf(object));
  for (const revision of kept) histories.addRevision(revision);
  return histories.of("mine").map(({ number, workload }) => `${number} ${workload.spec.containers[0].image}`);
}

test("revisions are in the order of their numbers, and an old one counts though it is like the template", () => {
  expect(revisionsOf("b", [replicaSet("b", "11"), replicaSet("b", "10"), replicaSet("a", "9")])).toEqual([
    "9 a",
    "10 b",
  ]);
});

test("the newest revision counts once a paused Deployment's template has moved on", () => {
  expect(revisionsOf("b", [replicaSet("a", "1")])).toEqual(["1 a"]);
});

test("what a namesake owned, or has no number, is no revision", () => {
  expect(revisionsOf("c", [replicaSet("a", "1", "another"), replicaSet("b", "new")])).toEqual([]);
});
