import { inBatches, jsonBytes } from "../rules/collect.ts";
import { currentReports } from "../rules/status/tracing.ts";
import { HallpassError } from "../schemas/errors.ts";
import { limits } from "../schemas/limits.ts";
import { stateKeys } from "../schemas/subjects.ts";
import { mostGateways, tracingRecords } from "../schemas/tracing-status.ts";
import { defineFunction } from "./function.ts";
import { readState, writeState } from "./state.ts";
import { clusterReports } from "./triggers.ts";

const mostConflicts = 10;

/** Keeps each gateway's last word on how its nodes stand with their policies. */
export const recordTracing = defineFunction({
  name: "record-tracing",
  uses: ["signing"],
  on: clusterReports("tracing", tracingRecords.report),
  async handle({ report, heardAt }, clients) {
    const [{ cluster, gateway }, key] = [report, stateKeys.tracing(report.cluster)];
    for (let conflicts = 0; conflicts < mostConflicts; conflicts++) {
      const { value: stored, revision } = await readState(tracingRecords.cluster, key, clients);
      const current = currentReports(stored, heardAt);
      if (current.some((it) => it.gateway === gateway && it.madeAt >= report.madeAt)) return;
      const all = [{ ...report, heardAt }, ...current.filter((it) => it.gateway !== gateway)].slice(0, mostGateways);
      const [reports = []] = inBatches(all, jsonBytes, limits.catalogEntryBytes);
      if (await writeState(tracingRecords.cluster, key, { cluster, reports }, revision, clients)) return;
    }
    throw new HallpassError("unavailable", `the tracing of ${cluster} keeps changing`);
  },
});
