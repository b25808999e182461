import { hostname } from "node:os";
import { listen } from "../../../clients/http-server.ts";
import type { AdmissionSettings } from "../../../schemas/agent-config.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { Serving } from "../serving/serving.ts";
import { reflectSynchronizers, synchronizersIn } from "../state/synchronizers.ts";
import { explainAbsence } from "./absence.ts";
import { Loader } from "./loader.ts";
import { createRecorder } from "./recorder.ts";
import { createReviewer } from "./review.ts";
import { createAdmissionServer } from "./server.ts";
import { templateFetcher } from "./templates.ts";

/** A request that is still open this long after the end is cut off. */
const lastWordMs = 2000;

/** Answers the API server's reviews from the verified Secrets, until the signal aborts. */
export async function runAdmission(settings: AdmissionSettings, context: AgentContext): Promise<void> {
  const { config, api, pods, log, probes, stopping, signal } = context;
  const loader = new Loader(settings.replica ?? hostname(), context);
  const synchronizers = reflectSynchronizers(context, () => undefined);
  const recorder = createRecorder(context);
  const installed = () => {
    if (!loader.installed) throw new HallpassError("unavailable", "the allowlists are not loaded yet");
    return loader.installed;
  };

  const review = createReviewer(config, {
    allowlists: () => installed().allowlists,
    absence: (name) => explainAbsence(name, installed(), synchronizersIn(synchronizers.items)),
    pod: pods.privileged,
    template: templateFetcher(api),
    record: recorder.record,
    now: Date.now,
    log,
  });
  const server = createAdmissionServer({
    review,
    probes,
    isLoaded: () => loader.installed !== undefined,
    isDraining: () => stopping.aborted,
  });
  const serving = new Serving(server, settings, context);
  probes.readyOnlyIf(() => loader.isReady && serving.isSecured);

  await listen(server, settings, "admission");
  log.info({ port: settings.port }, "admission has started");
  try {
    await Promise.all([loader.run(), synchronizers.run(signal), serving.run()]);
  } finally {
    const cutOff = setTimeout(() => server.closeAllConnections(), lastWordMs);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(cutOff);
  }
  await Promise.all([loader.heartbeat.release(), recorder.close()]);
}
