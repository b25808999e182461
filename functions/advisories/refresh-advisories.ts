import { downloadExport } from "../../clients/osv/export.ts";
import { Advisories } from "../../rules/advisories/advisories.ts";
import { packCopy } from "../../rules/advisories/copy.ts";
import { isRefreshDue } from "../../rules/advisories/refresh.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { printable } from "../../rules/text/printable.ts";
import { exportUrl } from "../../schemas/config/advisories-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { exportedEcosystems, type GoodCopy, type Validators } from "../../schemas/records/advisories.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, stateReader, writeRecord } from "../runtime/records.ts";
import { schedule } from "../runtime/triggers.ts";
import { partIdsOf, readParts } from "./copy.ts";
import { readerVersion, unpackAdvisories } from "./unpack.ts";

interface Export {
  ecosystem: string;
  url: URL;
  origin: string;
}

/** Keeps a copy of OSV's export in the pipeline's state, if the configuration asks for one. */
export const refreshAdvisories = defineFunction({
  name: "refresh-advisories",
  uses: ["signing"],
  on: schedule("refresh-advisories"),
  async handle(_tick, clients) {
    const { advisories } = clients.config;
    if (!advisories?.refreshEvery) return;
    for (const ecosystem of exportedEcosystems) {
      const url = exportUrl(advisories, ecosystem);
      await refresh({ ecosystem, url, origin: sha256(`${url} ${readerVersion()}`) }, advisories.refreshEvery, clients);
    }
  },
});

async function refresh(target: Export, everyMs: number, clients: Clients): Promise<void> {
  const [{ ecosystem, origin }, now] = [target, clients.now()];
  const { value: last, write } = await readRecord(records.advisoryRefresh, { ecosystem }, clients);
  const tried = { ...last, ecosystem, origin, triedAt: now };
  // The try is recorded first, so that a download that ends its worker is not repeated on every tick.
  if (!isRefreshDue(last, origin, everyMs, now) || !(await write(tried))) return;
  const outcome = await renewCopy(target, last?.copy, clients).then(
    (copy) => ({ copy, error: undefined }),
    (error: unknown) => ({ copy: last?.copy, error: printable(messageOf(error), 400) }),
  );
  if (outcome.error) clients.log.warn({ ecosystem, error: outcome.error }, "cannot refresh the advisories");
  const value = { ...tried, ...outcome };
  if (await writeRecord(records.advisoryRefresh, { id: value, value }, clients))
    await forgetOtherParts(ecosystem, outcome.copy, clients);
}

/** Parts that have not changed are written too, or they would expire, or outlive the key that signed them. */
async function renewCopy(target: Export, old: GoodCopy | undefined, clients: Clients): Promise<GoodCopy> {
  const { ecosystem, origin } = target;
  const { parts, validators } = await currentParts(target, old, clients);
  const hash = sha256(parts.join());
  for (const [part, data] of parts.entries()) {
    const value = { ecosystem, hash, part, data };
    await writeRecord(records.advisoryPart, { id: value, value }, clients);
  }
  return { hash, parts: parts.length, origin, validators, confirmedAt: clients.now() };
}

async function currentParts(
  { ecosystem, url, origin }: Export,
  old: GoodCopy | undefined,
  clients: Clients,
): Promise<{ parts: string[]; validators: Validators }> {
  const parts = old?.origin === origin && (await readParts(ecosystem, old, stateReader(clients)));
  const kept = parts ? { parts, validators: old.validators } : undefined;
  const download = await downloadExport(url, kept?.validators);
  if (!download) {
    if (kept) return kept;
    throw new HallpassError("unavailable", `${url} answered 304 to a request with no condition. Check that server.`);
  }
  const advisories = await unpackAdvisories(url.href, download.bytes);
  if (!new Advisories(advisories).covers(ecosystem))
    throw new HallpassError("invalid", `${url} has no advisory for ${ecosystem}. Check that server.`);
  return { parts: packCopy(advisories, readerVersion()), validators: download.validators };
}

async function forgetOtherParts(ecosystem: string, copy: GoodCopy | undefined, { state }: Clients): Promise<void> {
  const { key: keyOf, filter } = records.advisoryPart;
  const wanted = copy ? partIdsOf(ecosystem, copy).map(keyOf) : [];
  const others: [string, number][] = [];
  for await (const { key, revision } of state.values(filter(ecosystem)))
    if (!wanted.includes(key)) others.push([key, revision]);
  for (const [key, revision] of others) await state.forget(key, revision);
}
