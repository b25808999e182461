import { systemClock } from "../../clients/control/clock.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { diagnose } from "../../rules/status/doctor/verdict.ts";
import { unique } from "../../rules/text/order.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { dnsLabel } from "../../schemas/names.ts";
import type { CheckResult } from "../../schemas/output/doctor.ts";
import { runChecks } from "../doctor/check.ts";
import { DirectCluster } from "../doctor/direct-cluster.ts";
import { PipelineFacts } from "../doctor/pipeline.ts";
import { ReportedCluster } from "../doctor/reported-cluster.ts";
import { directChecks, fleetChecks, pipelineChecks, reportedChecks, sourceChecks } from "../doctor/table.ts";
import { describeDiagnosis } from "../doctor/text.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, readRootKey } from "../fleet/connect.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";
import { untilInterrupted } from "../process/interruption.ts";
import { usualKubeconfigs } from "../workloads/live-cluster.ts";

interface DoctorOptions extends FleetOptions {
  /** Names in the fleet. An item is `true` for the option without a name. */
  cluster?: (string | true)[];
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  writeProbe?: boolean;
  timeout: number;
  output: OutputFormat;
}

type Run = (signal: AbortSignal) => Promise<CheckResult[]>;

/** After Ctrl-C, the checks get this long to delete their probes and scratch streams. */
const cleanUpMs = 3000;

const statuses = { ok: exitStatus.success, fault: exitStatus.refused, unknown: exitStatus.trouble };

export async function doctor(options: DoctorOptions): Promise<ExitStatus> {
  const { cluster = [], config, dir, kubeconfig, context, timeout } = options;
  const names = unique(cluster.filter((it) => it !== true));
  const isDirect = cluster.includes(true) || (kubeconfig ?? context) !== undefined;
  const hasPipeline = !isDirect || names.length > 0 || (config ?? dir) !== undefined;
  if (timeout < 1000 || timeout > 3_600_000) throw new HallpassError("usage", "--timeout: give 1s to 1h.");
  if (!isDirect && options.namespace !== undefined)
    throw new HallpassError("usage", "--namespace goes with --kubeconfig, --context, or --cluster without a name.");
  if (!hasPipeline && options.writeProbe)
    throw new HallpassError("usage", "--write-probe is for the pipeline. Give --config FILE too.");

  // Wrong usage is refused before anything is asked.
  const runs = [...(hasPipeline ? [await ofPipeline(names, options)] : []), ...(isDirect ? [ofContext(options)] : [])];
  let status: ExitStatus = exitStatus.trouble;
  await untilInterrupted(async (signal) => {
    signal.addEventListener("abort", () => setTimeout(() => process.exit(status), cleanUpMs).unref());
    const diagnosis = diagnose((await Promise.all(runs.map((run) => run(signal)))).flat());
    signal.throwIfAborted();
    if (options.output === "json") printJson(diagnosis);
    else print(describeDiagnosis(diagnosis));
    status = statuses[diagnosis.outcome];
  });
  // A check that ran out of time may still hold a socket.
  process.stdout.write("", () => setTimeout(() => process.exit(), 1000).unref());
  return status;
}

async function ofPipeline(names: string[], options: DoctorOptions): Promise<Run> {
  const config = onlyClusters(await readFleetConfig(options), names.length > 0 ? names : undefined);
  const pipeline = new PipelineFacts(config, await readRootKey(config), options.timeout);
  const limits = { clock: systemClock, timeoutMs: options.timeout };
  return async (signal) => {
    const results = await Promise.all([
      runChecks("pipeline", [...pipelineChecks, ...(names.length > 0 ? [] : fleetChecks)], pipeline, limits),
      ...config.sources.map((source) =>
        runChecks(
          `source ${source.name}`,
          sourceChecks(options.writeProbe ?? false, source),
          { config: source, pipeline, signal },
          limits,
        ),
      ),
      ...names.map((name) => runChecks(`cluster ${name}`, reportedChecks, new ReportedCluster(name, pipeline), limits)),
    ]);
    await pipeline.nats.close();
    return results.flat();
  };
}

function ofContext({ kubeconfig, context, namespace = "hallpass", timeout: timeoutMs }: DoctorOptions): Run {
  if (!dnsLabel.safeParse(namespace).success)
    throw new HallpassError("usage", "--namespace: give the name of the namespace that Hallpass is installed in.");
  const api = new KubeApi({ kubeconfig: kubeconfig ?? usualKubeconfigs(), context });
  const cluster = new DirectCluster(api, namespace, timeoutMs);
  return () =>
    runChecks(`context ${api.context}`, directChecks, cluster, { clock: systemClock, timeoutMs }).finally(() =>
      api.close(),
    );
}
