import { type Entry, writtenAt } from "../../schemas/records/catalog.ts";
import { approversOf } from "../approvals/quorum.ts";
import { hashOf, versionsIn } from "../catalog/candidates.ts";
import { allowlistNames, policyNames, versionOf } from "../sync/content.ts";
import { publishedIn } from "./changes.ts";
import { makeEvent, type Outgoing } from "./event.ts";

/** What a new entry announces. They follow from the entry alone, so a retry makes the same ones. */
export function fileEvents(entry: Entry): Outgoing[] {
  const { source, path, generation, refusal, removal } = entry;
  const occasion = { key: [path, generation], subject: path, time: writtenAt(entry) };
  const [file, content] = [{ source, path, generation }, versionsIn(entry).at(-1)];
  const step = entry.step?.generation === generation ? entry.step : undefined;
  const events: Outgoing[] = [];

  if (step?.action === "restored") {
    const { by, reason } = step;
    events.push(makeEvent("restored", occasion, { ...file, sha256: refusal?.upload.sha256, by, reason }));
  } else if (step) {
    const [{ action, by, reason }, newest] = [step, entry.candidates?.at(-1)];
    const wave = newest ? newest.wave + 1 : null;
    events.push(makeEvent(action, occasion, { ...file, sha256: hashOf(content), wave, by, reason }));
  } else if (refusal) {
    const { upload, names: allowlists, problems, signedBy, missingApprovals } = refusal;
    const version = { ...file, ...versionOf(upload), allowlists, signedBy, approvedBy: approversOf(refusal) };
    const keepsLastGood = content !== undefined;
    events.push(makeEvent("refused", occasion, { ...version, problems, keepsLastGood, missingApprovals }));
  }
  if (content && publishedIn(entry)) {
    const [{ upload, documents, signedBy, images, warnings }, view] = [content, { ...entry, content }];
    const names = { allowlists: allowlistNames(view), policies: policyNames(view) };
    const { change, changes } = entry.diff?.generation === generation ? entry.diff : {};
    const version = {
      ...file,
      ...versionOf(upload),
      ...names,
      signedBy,
      approvedBy: approversOf(content),
      change,
      changes,
    };
    if (!step) events.push(makeEvent("verified", occasion, { ...version, images, warnings }));
    events.push(makeEvent("published", occasion, { ...version, documents: documents.map(({ body }) => body) }));
  }
  if (removal?.generation === generation && removal.names.length > 0) {
    events.push(makeEvent("removed", occasion, { ...file, allowlists: removal.names, reason: removal.reason }));
  }
  return events;
}
