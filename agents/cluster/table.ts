import { leaderLeases } from "../../schemas/records/cluster-state.ts";
import { canaryController } from "./admission/canary-controller.ts";
import { decisionsReporter } from "./admission/decisions-reporter.ts";
import { outageController } from "./admission/outage-controller.ts";
import { admissionPorts } from "./admission/ports.ts";
import { reachabilityController } from "./admission/reachability-controller.ts";
import { replicaLeaseController } from "./admission/replica-lease-controller.ts";
import { webhookServer } from "./admission/webhook-server.ts";
import { webhooksController } from "./admission/webhooks-controller.ts";
import { csrController } from "./authorizer/csr-controller.ts";
import { authorizerPorts } from "./authorizer/ports.ts";
import { authorizerServer } from "./authorizer/server.ts";
import { caBundleController } from "./gateway/ca-bundle-controller.ts";
import { clientCaController } from "./gateway/client-certificates.ts";
import { eventsReporter } from "./gateway/events.ts";
import { inventoryReporter } from "./gateway/inventory.ts";
import { gatewayPorts } from "./gateway/ports.ts";
import { gatewayServer } from "./gateway/server.ts";
import { tracingReporter } from "./gateway/tracing-status.ts";
import { natsConnection } from "./runtime/nats.ts";
import { metricsServer } from "./runtime/probes.ts";
import { type Row, using } from "./runtime/rows.ts";
import { certificateController } from "./serving/certificate-controller.ts";
import type { ProcessPorts } from "./state/shared.ts";
import { filesController } from "./sync/files-controller.ts";
import { followCatalog } from "./sync/follower.ts";
import { syncGauges } from "./sync/gauges.ts";
import { leaderPorts, syncPorts } from "./sync/ports.ts";
import { answerPreviews } from "./sync/preview-responder.ts";
import { leaseCleanupController } from "./sync/replicas.ts";
import { statusReporter } from "./sync/status-reporter.ts";
import { synchronizersController } from "./sync/synchronizers-controller.ts";
import { trustController } from "./sync/trust-controller.ts";
import { viewsController } from "./sync/views-controller.ts";
import { workloadSummaryReporter } from "./sync/workload-summary-reporter.ts";

/** Everything that the cluster agent does. A role's rows run if the process has that role. */
export const table: readonly Row<ProcessPorts>[] = [
  using(admissionPorts, [
    webhookServer,
    replicaLeaseController,
    reachabilityController,
    decisionsReporter,
    {
      lease: leaderLeases.webhooks,
      rows: [certificateController, outageController, webhooksController, canaryController],
    },
  ]),
  using(syncPorts, [
    syncGauges,
    {
      lease: leaderLeases.sync,
      rows: [
        using(leaderPorts, [
          followCatalog,
          trustController,
          filesController,
          viewsController,
          synchronizersController,
          leaseCleanupController,
          statusReporter,
          workloadSummaryReporter,
          answerPreviews,
        ]),
      ],
    },
  ]),
  using(gatewayPorts, [
    gatewayServer,
    clientCaController,
    inventoryReporter,
    tracingReporter,
    eventsReporter,
    { lease: leaderLeases.gateway, rows: [certificateController, caBundleController] },
  ]),
  using(authorizerPorts, [authorizerServer, csrController]),
  natsConnection,
  metricsServer,
];
