import { hostname } from "node:os";
import { listen } from "../../../clients/http-server.ts";
import { addonNamespace, withEnforced } from "../../../rules/holders/addons.ts";
import type { AdmissionSettings } from "../../../schemas/agent-config.ts";
import { leaderLeases } from "../../../schemas/cluster-state.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { certificateSecret } from "../serving/own.ts";
import { Registration } from "../serving/registration.ts";
import { Serving } from "../serving/serving.ts";
import { ProtectedInputs } from "../state/protected-inputs.ts";
import { reflectSynchronizers, synchronizersIn } from "../state/synchronizers.ts";
import { explainAbsence } from "./absence.ts";
import { accessReviewer } from "./access.ts";
import { Heartbeat } from "./heartbeat.ts";
import { createRecorder } from "./recorder.ts";
import { createReviewer } from "./review.ts";
import { createAdmissionServer } from "./server.ts";
import type { ReviewSources } from "./sources.ts";
import { templateFetcher } from "./templates.ts";

/** A request that is still open this long after the end is cut off. */
const lastWordMs = 2000;

/** Answers the API server's reviews from the verified Secrets, until the signal aborts. */
export async function runAdmission(settings: AdmissionSettings, context: AgentContext): Promise<void> {
  const { config, api, pods, installed: watch, log, probes, stopping, signal } = context;
  const heartbeat = new Heartbeat(settings.replica ?? hostname(), context);
  watch.on("load", ({ rejected }, version) => heartbeat.report(version, rejected));
  const synchronizers = reflectSynchronizers(context, () => undefined);
  const inputs = new ProtectedInputs(context);
  const recorder = createRecorder(context);
  const installed = () => {
    if (!watch.current) throw new HallpassError("unavailable", "the allowlists are not loaded yet");
    return watch.current;
  };

  const review = createReviewer(config, {
    allowlists: () => installed().allowlists,
    absence: (name) => explainAbsence(name, installed(), synchronizersIn(synchronizers.items)),
    pod: pods.privileged,
    livePod: pods.live,
    mayUse: accessReviewer(api),
    consumersOf: inputs.consumersOf,
    enforced: enforcedSource(context, inputs),
    template: templateFetcher(api),
    record: recorder.record,
    now: Date.now,
    log,
  });
  const server = createAdmissionServer({
    review,
    probes,
    isLoaded: () => watch.current !== undefined,
    isDraining: () => stopping.aborted,
  });
  const publisher = (onChange: () => void) => new Registration(settings, inputs, context, onChange);
  const serving = new Serving(
    server,
    { settings, secret: certificateSecret, lease: leaderLeases.webhooks, publisher },
    context,
  );
  // The Lease is first written by the first load. After that, trouble with Leases alone must not take every replica out of
  // service, but one that has lost its watch as well may be missing a removal.
  probes.readyOnlyIf(() => serving.isSecured && (heartbeat.isHeld || (heartbeat.wasEverHeld && watch.isFollowing)));
  probes.readyOnlyIf(() => inputs.isLoaded && context.enforced.isLoaded);
  const { metrics } = probes;
  metrics.gauge("admission_allowlists", "Allowlists in force.", () => watch.current?.allowlists.size ?? 0);
  metrics.gauge(
    "admission_rejected_entries",
    "Stored entries that are not obeyed.",
    () => watch.current?.rejected.length ?? 0,
  );
  metrics.gauge(
    "admission_certificate_expiry_timestamp_seconds",
    "When the certificate in use expires.",
    () => serving.expiresAt / 1000,
  );

  await listen(server, settings, "admission");
  log.info({ port: settings.port }, "admission has started");
  try {
    await Promise.all([synchronizers.run(signal), inputs.run(), serving.run()]);
  } finally {
    const cutOff = setTimeout(() => server.closeAllConnections(), lastWordMs);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(cutOff);
  }
  await Promise.all([heartbeat.release(), recorder.close()]);
}

function enforcedSource({ enforced }: AgentContext, inputs: ProtectedInputs): ReviewSources["enforced"] {
  const exists = (key: string) => {
    const [kind = "", name = ""] = key.split("/");
    return !inputs.isLoaded || inputs.hasWorkload(addonNamespace, kind, name);
  };
  return {
    list() {
      if (!enforced.current) throw new HallpassError("unavailable", `the add-ons of ${addonNamespace} are not known`);
      return enforced.current;
    },
    add: (key) => enforced.update((list) => withEnforced(list, key, exists)),
    remove: (key) => enforced.update((list) => (list.includes(key) ? list.filter((it) => it !== key) : list)),
  };
}
