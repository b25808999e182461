import type { ObservedTag } from "../../schemas/records/findings.ts";
import { unitMs } from "../../schemas/time.ts";
import { makeEvent, type Outgoing } from "../events/event.ts";
import { parseImage } from "../images/reference.ts";
import { unique } from "../text/order.ts";
import { admittedContainers, type Cause, subjectOf } from "./findings.ts";
import type { WorkloadSummary } from "./stored-summary.ts";

const memoryDays = 30;

interface TagReview {
  causes: Cause[];
  /** To remember, the most lately seen first. */
  tags: ObservedTag[];
  /** One for each image that has not been noted before. */
  notes: Outgoing[];
}

export function isRemembered({ day }: ObservedTag, now: number): boolean {
  return Math.floor(now / unitMs.d) - day <= memoryDays;
}

/** Holds each image that is admitted by name against what it first ran as. A new upload of its allowlist approves what runs then. */
export function reviewTags(
  { cluster, workloads }: WorkloadSummary,
  remembered: readonly ObservedTag[],
  now: number,
): TagReview {
  const day = Math.floor(now / unitMs.d);
  const known = new Map(
    remembered.filter((it) => isRemembered(it, now)).map((it) => [`${it.allowlist} ${it.image}`, it]),
  );
  const [causes, notes, fresh]: [Cause[], Outgoing[], Set<string>] = [[], [], new Set()];
  for (const { about, pass, container } of admittedContainers(workloads).filter((it) => !it.container.isPinned)) {
    const [{ allowlist, sha256 }, { image, runsAs }] = [pass, container];
    const [key, { workload }] = [`${allowlist} ${image}`, about];
    const was = known.get(key);
    if (!was)
      notes.push(
        makeEvent(
          "unpinned",
          { key: [key], subject: subjectOf(workload), time: now },
          { cluster, workload, allowlist, image },
        ),
      );
    const approved = was?.sha256 === sha256 ? was.digests : [];
    if (approved.length === 0) fresh.add(key);
    const digests = fresh.has(key) ? unique([...approved, ...runsAs]) : approved;
    known.set(key, { allowlist, image, sha256, digests, day });
    // A reference that has a digest has no tag to move.
    for (const digest of parseImage(image).digest ? [] : runsAs.filter((it) => !digests.includes(it))) {
      const message = `${image} first ran as ${digests[0]}, and now runs as ${digest}`;
      causes.push({
        ...about,
        kind: "tag-moved",
        key: digest,
        message,
        remedy: `Pin its digest in ${allowlist}, or upload any change to that file to approve what runs now.`,
      });
    }
  }
  return { causes, notes, tags: [...known.values()].sort((a, b) => b.day - a.day) };
}
