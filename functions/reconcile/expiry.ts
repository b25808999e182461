import { expiryNotice, hasExpired } from "../../rules/allowlist/expiry.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { makeEvent } from "../../rules/events/event.ts";
import { compileEntry, versionsThatExpire } from "../../rules/sync/content.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { unitMs } from "../../schemas/time.ts";
import { emit } from "../runtime/announce.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";

/** Announces each allowlist that is about to expire, once a day. */
export async function announceExpiries(entries: Entry[], clients: Clients): Promise<void> {
  const now = clients.now();
  const day = Math.floor(now / unitMs.d);
  for (const entry of versionsThatExpire(entries)) {
    const { source, path } = entry;
    for (const { name: allowlist, terms } of compileEntry(entry).allowlists) {
      if (!expiryNotice(terms, now) || hasExpired(terms, now)) continue;
      const data = { source, path, allowlist, expiresAt: new Date(terms.expiresAt ?? 0).toISOString() };
      const id = { hash: sha256(JSON.stringify(data)) };
      const { value, write } = await readRecord(records.expiryNotice, id, clients);
      if (value?.day === day) continue;
      const key = [records.expiryNotice.key(id), day];
      await emit([makeEvent("expiring", { key, subject: path, time: now }, data)], clients);
      await write({ day });
    }
  }
}
