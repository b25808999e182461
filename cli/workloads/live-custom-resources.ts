import { formatField } from "../../rules/documents/problems.ts";
import { isRecord, textAt, withoutUnset } from "../../rules/documents/values.ts";
import type { FamilyMember } from "../../rules/owners/families.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { customKinds } from "../../rules/workload/custom/kinds.ts";
import { laterPodMakers } from "../../rules/workload/custom/pod-makers.ts";
import { readCustomResource } from "../../rules/workload/custom/read.ts";
import { onlyRefers, workloadRefOf } from "../../rules/workload/custom/workload-ref.ts";
import { withoutMisplacedFields } from "../../rules/workload/misplaced-fields.ts";
import { controllerOf } from "../../rules/workload/read.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { OptionalReader, TypedObject } from "./optional-reader.ts";

/** The templates of the custom kinds that can make pods later, such as a Rollout that is scaled to zero. */
export async function customMembers(reader: OptionalReader, namespace: string | undefined): Promise<FamilyMember[]> {
  const kinds = customKinds.filter(({ isReadLive }) => isReadLive);
  const lists = [];
  for (const group of unique(kinds.map((it) => it.group))) {
    const isWanted = (kind: string) => kinds.some((it) => it.group === group && it.kind === kind);
    lists.push(await reader.listGroup(group, isWanted, namespace));
  }
  const members = lists.flat().flatMap((object) => membersOf(object, namespace, reader.unread));
  // A SidecarSet is listed whatever the namespace, and may be for another.
  return members.filter(({ workload }) => namespace === undefined || workload.namespace === namespace);
}

/** The well-known kinds that the cluster serves, which can make pods later and are not read. */
export async function unreadPodMakers(reader: OptionalReader): Promise<string[]> {
  const inGroups = [...laterPodMakers].map(async ([group, kinds]) => {
    const served = await reader.served(group);
    return kinds.filter((kind) => served.some((it) => it.kind === kind)).map((kind) => `${kind}.${group}`);
  });
  return (await Promise.all(inGroups)).flat();
}

function membersOf(object: TypedObject, namespace: string | undefined, unread: string[]): FamilyMember[] {
  const { kind, metadata } = object;
  const isFinished = kind === "BroadcastJob" && /^(completed|failed)$/.test(textAt(object, ["status", "phase"]) ?? "");
  const reference = workloadRefOf(object);
  const subject = describeWorkload({ kind, name: metadata.name, namespace: metadata.namespace });
  if (reference?.kind === "PodTemplate") unread.push(`${subject} cannot be read: its template is in a PodTemplate`);
  // Any other kind that a Rollout refers to is read as a workload of its own.
  const resource = withoutUnset(object);
  if (isFinished || onlyRefers(object) || !isRecord(resource)) return [];

  const read = readCustomResource(resource, namespace);
  // Unlike a built-in kind, a custom one can be stored with a template that no pod could have.
  const [fault] = read.fieldErrors ?? [];
  if (fault) unread.push(`${subject} cannot be read: ${formatField(fault.path)}: ${fault.message}`);
  const [field] = read.fieldErrors ? [] : read.value.unreadFields;
  if (field) unread.push(`${subject} cannot all be read: ${printable(field)} is in no template`);
  return (read.fieldErrors ? [] : read.value.templates).map(({ workload }) => ({
    uid: String(metadata.uid),
    owner: controllerOf(object),
    workload: withoutMisplacedFields(workload),
  }));
}
