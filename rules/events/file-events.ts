import { type Entry, writtenAt } from "../../schemas/records/catalog.ts";
import { allowlistNames, originOf, policyNames } from "../sync/content.ts";
import { makeEvent, type Outgoing } from "./event.ts";

/** What a new entry announces. They follow from the entry alone, so a retry makes the same ones. */
export function fileEvents(entry: Entry): Outgoing[] {
  const { source, path, generation, content, refusal, removal } = entry;
  const occasion = { key: [path, generation], subject: path, time: writtenAt(entry) };
  const file = { source, path, generation };
  const events: Outgoing[] = [];

  if (refusal) {
    const { upload, names: allowlists, problems } = refusal;
    const keepsLastGood = content !== undefined;
    events.push(
      makeEvent("refused", occasion, { ...file, sha256: upload.sha256, allowlists, problems, keepsLastGood }),
    );
  } else if (content) {
    const { upload, documents, signedBy, images, warnings } = content;
    const version = { ...file, sha256: upload.sha256, allowlists: allowlistNames(entry), policies: policyNames(entry) };
    events.push(makeEvent("verified", occasion, { ...version, signedBy, images, warnings }));
    events.push(
      makeEvent("published", occasion, {
        ...version,
        signedBy,
        bucketVersion: originOf(entry)?.bucketVersion,
        documents: documents.map(({ body }) => body),
      }),
    );
  }
  if (removal?.generation === generation && removal.names.length > 0) {
    events.push(makeEvent("removed", occasion, { ...file, allowlists: removal.names, reason: removal.reason }));
  }
  return events;
}
