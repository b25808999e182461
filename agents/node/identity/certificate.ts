import { X509Certificate } from "node:crypto";
import { EventEmitter } from "node:events";
import { existsSync } from "node:fs";
import type { Controller, RunnerPorts } from "../../../clients/control/controller.ts";
import { replaceFile } from "../../../clients/files/write-file.ts";
import { isKeyPair, type KeyPairPem } from "../../../clients/tls/keys.ts";
import { renewalTime, type Validity } from "../../../rules/certificates/renewal.ts";
import type { CertificateSettings } from "../../../schemas/config/node-config.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { machineUserPrefix } from "../../../schemas/kubernetes/machines.ts";
import { objectName } from "../../../schemas/names.ts";
import { isoTime, unitMs } from "../../../schemas/time.ts";
import { type Credential, textIn, tokenIn } from "../runtime/https.ts";
import { kubeletCredential } from "./kubelet.ts";

/** A clock can jump, and a machine can sleep, so no wait is longer. */
const checkIntervalMs = 10_000;
/** A refusal of a certificate that is newer than this would not be mended by another. */
const minAgeMs = 15 * unitMs.m;

interface Held extends KeyPairPem, Validity {
  renewAt: number;
}

interface Ports extends RunnerPorts {
  /** Has a new key certified, as the user of that credential. */
  request(machine: string, credential: () => Credential): Promise<KeyPairPem>;
}

export type MachineCertificate = ReturnType<typeof machineCertificate>;

/** Enrols, and then renews. */
export function certificateController({ certificate }: { certificate: MachineCertificate }): Controller {
  return {
    name: "certificate",
    watches: [certificate.rejections],
    resyncMs: checkIntervalMs,
    minDelayMs: 1600,
    maxDelayMs: 2 * unitMs.m,
    warning: "the certificate's renewal is backing off",
    reconcile: async () => ({ requeueAfterMs: Math.max(await certificate.renewIfDue(), 1000) }),
  };
}

/** A machine's certificate. It is kept in one file with its key, so that no crash can part the two. */
export function machineCertificate(settings: CertificateSettings, { request, clock, log, signal }: Ports) {
  const { file, kubelet, bootstrapToken } = settings;
  const [machine, rejections] = [machineNameIn(settings), new EventEmitter<{ change: [] }>()];
  let [held, obtainedAt, isUnsaved] = [stored(), Number.NEGATIVE_INFINITY, false];
  const isCurrent = () => clock.now() < (held?.notAfter ?? 0);
  const dueInMs = () => (held?.renewAt ?? 0) - clock.now();
  const lack = () => (held ? `its certificate ran out at ${isoTime(held.notAfter)}` : "it has no certificate yet");

  function credential(): Credential {
    if (held && isCurrent()) return held;
    throw new HallpassError("unavailable", lack());
  }

  /** For when the API server no longer knows its authority. */
  function renewEarly(): void {
    if (!held?.renewAt || clock.monotonic() < obtainedAt + minAgeMs) return;
    held.renewAt = 0;
    rejections.emit("change");
  }

  /** Returns how long it is until the next renewal. */
  async function renewIfDue(): Promise<number> {
    const errors = dueInMs() > 0 ? [] : await obtain();
    save();
    if (errors.length === 0) return dueInMs();
    const problem = isCurrent() ? "cannot renew its certificate" : lack();
    if (!signal.aborted) log.error({ errors }, `${problem}, and will try again`);
    throw new HallpassError("unavailable", problem);
  }

  /** Asks with each credential in turn. Returns why none would do, or nothing if one did. */
  async function obtain(): Promise<string[]> {
    const credentials = {
      "its own certificate": isCurrent() && credential,
      "the kubelet's credential": kubelet && (() => kubeletCredential(kubelet)),
      "the bootstrap token": bootstrapToken && tokenIn(bootstrapToken),
    };
    const errors: string[] = [];
    for (const [by, as] of Object.entries(credentials)) {
      if (!as) continue;
      try {
        held = examine(await request(machine, as), machine);
        [obtainedAt, isUnsaved] = [clock.monotonic(), true];
        save();
        log.info({ by, expires: isoTime(held.notAfter) }, "got a certificate");
        return dueInMs() > 0 ? [] : ["The new certificate is due for renewal already. Check this machine's clock."];
      } catch (error) {
        errors.push(`With ${by}: ${messageOf(error)}`);
      }
    }
    return errors;
  }

  function save(): void {
    try {
      if (held && isUnsaved) replaceFile(file, `${held.certificate}\n${held.key}`);
      isUnsaved = false;
    } catch (error) {
      log.error({ file, error: messageOf(error) }, "cannot store its certificate, which a restart would lose");
    }
  }

  /** A disk image may have been made from another machine. */
  function stored(): Held | undefined {
    try {
      return existsSync(file) ? examine({ certificate: textIn(file), key: textIn(file) }, machine) : undefined;
    } catch (error) {
      log.warn({ file, error: messageOf(error) }, "cannot use the stored certificate, and will replace it");
      return undefined;
    }
  }

  return { machine, credential, isCurrent, rejections, renewEarly, renewIfDue };
}

function examine(pair: KeyPairPem, machine: string): Held {
  if (!isKeyPair(pair)) throw new Error("it is not a certificate and its key");
  const { subject, validFrom, validTo } = new X509Certificate(pair.certificate);
  if (!subject.split("\n").includes(`CN=${machineUserPrefix}${machine}`))
    throw new Error(`the certificate is not for the Machine ${machine}`);
  const validity = { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) };
  return { ...pair, ...validity, renewAt: renewalTime(validity, Math.random()) };
}

function machineNameIn({ machine, machineFile = "" }: CertificateSettings): string {
  const name = objectName.safeParse(machine ?? textIn(machineFile)).data;
  if (name) return name;
  throw new HallpassError("invalid", `${machineFile} must hold the name of this machine's Machine, and nothing else.`);
}
