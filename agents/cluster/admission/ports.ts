import type { AdmissionSettings } from "../../../schemas/config/agent-config.ts";
import type { OutageCoverage } from "../../../schemas/records/admission-health.ts";
import type { Guarded } from "../install/webhooks.ts";
import { Latest } from "../runtime/latest.ts";
import type { Ports } from "../runtime/ports.ts";
import type { Certificates } from "../serving/certificates.ts";
import { certificateSecret } from "../serving/own.ts";
import { certificatesFor } from "../serving/tls-server.ts";
import type { EnforcedWorkloads } from "../state/enforced-workloads.ts";
import type { InstalledCache } from "../state/installed-cache.ts";
import type { Pods } from "../state/pods.ts";
import { ProtectedInputs } from "../state/protected-inputs.ts";
import type { ProcessPorts } from "../state/shared.ts";
import { Synchronizers } from "../state/synchronizers.ts";
import type { Workloads } from "../state/workloads.ts";
import { DecisionQueue } from "./decisions-reporter.ts";
import { Editors } from "./editors.ts";
import { Health } from "./health.ts";

/** What the API server is to admit by itself while Hallpass is down. */
interface OutagePlan extends Pick<Guarded, "approvals" | "addonEnds"> {
  coverage: OutageCoverage;
  /** The resource version of the newest revocation that it obeys. */
  lastRevocation: string;
}

export interface AdmissionPorts extends Ports {
  settings: AdmissionSettings;
  pods: Pods;
  installed: InstalledCache;
  enforced: EnforcedWorkloads;
  workloads: Workloads;
  inputs: ProtectedInputs;
  /** Only the replica that registers the webhooks has one. */
  outage: Latest<OutagePlan | undefined>;
  editors: Editors;
  health: Health;
  synchronizers: Synchronizers;
  certificates: Certificates;
  /** Absent if the cluster sends no reports. */
  decisions: DecisionQueue | undefined;
}

export function admissionPorts({ roles, shared, ...ports }: ProcessPorts): AdmissionPorts | undefined {
  const settings = ports.config.admission;
  if (!settings || !roles.includes("admission")) return undefined;
  const [pods, workloads, installed] = [shared.pods(), shared.workloads(), shared.installed()];
  return {
    ...ports,
    settings,
    pods,
    installed,
    enforced: shared.enforced(),
    workloads,
    inputs: new ProtectedInputs({ ...ports, workloads, installed }),
    outage: new Latest(),
    editors: new Editors(ports),
    health: new Health(),
    synchronizers: new Synchronizers(ports),
    certificates: certificatesFor(settings, certificateSecret, ports),
    decisions: ports.sender && new DecisionQueue(),
  };
}
