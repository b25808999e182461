import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { Server } from "node:https";
import { hostname } from "node:os";
import { Rerunner } from "../../../clients/rerunner.ts";
import type { AdmissionSettings } from "../../../schemas/agent-config.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { DecisionReporter } from "../reports/decisions.ts";
import { reflectSecrets } from "../state/secrets.ts";
import { StoredCatalogReader } from "../state/stored-catalog.ts";
import { reflectSynchronizers, synchronizersIn } from "../state/synchronizers.ts";
import { Heartbeat } from "./heartbeat.ts";
import { explainAbsence, installedFrom } from "./installed.ts";
import { createReviewer, type Reviewer } from "./review.ts";
import { createAdmissionServer } from "./server.ts";

/** Answers the API server's reviews from the verified Secrets, until the signal aborts. */
export async function runAdmission(settings: AdmissionSettings, context: AgentContext): Promise<void> {
  const { config, root, log, signal } = context;
  const reader = new StoredCatalogReader(root, config.cluster);
  const heartbeat = new Heartbeat(settings.replica ?? hostname(), context);
  let installed = installedFrom(reader.read(new Map()));

  const loader = new Rerunner(
    load,
    (error) => log.error({ error: messageOf(error) }, "cannot load allowlists"),
    signal,
  );
  const secrets = reflectSecrets(context, loader.request);
  const synchronizers = reflectSynchronizers(context, () => undefined);

  function load(): void {
    installed = installedFrom(reader.read(secrets.items));
    const { allowlists, rejected } = installed;
    if (rejected.length > 0)
      log.warn({ secrets: rejected.slice(0, 20) }, "ignored entries that are unverified, outdated or unapproved");
    log.debug({ allowlists: allowlists.size }, "loaded allowlists");
    heartbeat.report(secrets.version ?? "0", rejected);
  }

  const decisions = context.send && new DecisionReporter(context.send, context);
  const review = createReviewer(config, {
    record: decisions?.record,
    allowlists: () => installed.allowlists,
    absence: (name) => explainAbsence(name, installed, synchronizersIn(synchronizers.items)),
    now: Date.now,
    log,
  });
  // The Lease is first written by the first load, so holding it also means that allowlists are loaded.
  const server = await listen(settings, review, () => heartbeat.isHeld && !signal.aborted);
  log.info({ port: settings.port }, "admission has started");

  await Promise.all([secrets.run(signal), synchronizers.run(signal)]);
  await new Promise((resolve) => server.close(resolve));
  await Promise.all([heartbeat.release(), decisions?.close()]);
}

async function listen(settings: AdmissionSettings, review: Reviewer, isReady: () => boolean): Promise<Server> {
  const [cert, key] = await Promise.all([readFile(settings.certificate, "utf8"), readFile(settings.key, "utf8")]);
  try {
    const server = createAdmissionServer({ cert, key, review, isReady });
    await once(server.listen(settings.port, settings.host), "listening");
    return server;
  } catch (cause) {
    const what = `Cannot serve admission on port ${settings.port} with ${settings.certificate}`;
    throw new HallpassError(
      "invalid",
      `${what}: ${messageOf(cause)}. Check the admission section of the configuration.`,
      { cause },
    );
  }
}
