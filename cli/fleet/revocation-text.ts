import { isImage } from "../../rules/revocation/invalidations.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import type { RevocationStatus } from "../../schemas/output/status.ts";
import { maxLearnedTags } from "../../schemas/records/revocation.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { table } from "../output/table.ts";

export function describeRevocation(status: RevocationStatus): string[] {
  const { target, lifted, reason, by, at, unconfirmed, podsUnknownIn } = status;
  const what = lifted ? `The revocation of ${target} was lifted` : `${target} was revoked`;
  const clusters = unconfirmed.map(({ cluster, why }) => `${cluster} (${why})`);
  return [
    `${what} at ${toTheSecond(at)} by ${printable(by)}${reason ? `: ${printable(reason, 1000)}` : "."}`,
    ...(lifted
      ? []
      : [...describeTags(status), ...(status.matchesNothing ? [describeNoMatch(status)] : describePods(status))]),
    ...(podsUnknownIn.length > 0
      ? [
          `These clusters cannot tell whether pods run on it: ${podsUnknownIn.join(", ")}. Look with hallpass check --cluster.`,
        ]
      : []),
    clusters.length > 0
      ? `Not confirmed by ${clusters.join(", ")}. The ${lifted ? "lifting" : "revocation"} stands, and each obeys as soon as it reaches NATS.`
      : "Every cluster has confirmed.",
    ...(status.kept
      ? []
      : ["It is not in the archive's bucket yet, and would be lost with NATS's data. Check the workers' log."]),
  ];
}

function describeNoMatch(status: RevocationStatus): string {
  return isImage(status)
    ? "Nothing matches it: no allowlist lists this digest, and no pod is known to run it. It applies to any that does later."
    : "Nothing matches it: no file has an allowlist of this name. It applies to any that is uploaded later.";
}

function describeTags({ tags }: RevocationStatus): string[] {
  if (tags.length === 0) return [];
  return [
    `It also stops ${pluralize(tags.length, "tag")} known to lead to it:`,
    ...tags.map((tag) => `  ${printable(tag, 400)}`),
    ...(tags.length >= maxLearnedTags
      ? [`The pipeline adds no tag past ${maxLearnedTags}. To stop another: hallpass revoke REPOSITORY:TAG@DIGEST`]
      : []),
  ];
}

function describePods({ podCount, pods, unconfirmed, podsUnknownIn }: RevocationStatus): string[] {
  if (podCount === 0 && podsUnknownIn.length > 0) return [];
  if (podCount === 0)
    return [`No privileged pod runs on it${unconfirmed.length > 0 ? " in the clusters that have confirmed" : ""}.`];
  const rows = pods.map(({ cluster, namespace, name, admittedBy }) => ({
    cells: [cluster, namespace, name, admittedBy.join(", ") || "-"],
  }));
  return [
    `Nothing is evicted, so ${pluralize(podCount, "pod")} still ${podCount === 1 ? "runs" : "run"}:`,
    ...table(["CLUSTER", "NAMESPACE", "POD", "STILL ADMITTED BY"], rows).map((line) => `  ${line}`),
    ...(podCount > pods.length ? [`  and ${podCount - pods.length} more`] : []),
  ];
}
