import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import type { Log } from "../../../clients/logs/log.ts";
import { backoffMs, pause, within } from "../../../clients/pause.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import { belongTogether } from "../../../clients/tls/keys.ts";
import { replaceFile } from "../../../clients/write-file.ts";
import type { Validity } from "../../../rules/machines/renewal.ts";
import { renewalTime } from "../../../rules/machines/renewal.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { machineUserPrefix } from "../../../schemas/machines.ts";
import { objectName } from "../../../schemas/names.ts";
import type { CertificateSettings } from "../../../schemas/node-config.ts";
import { unitMs } from "../../../schemas/time.ts";
import { type Credential, type Peer, textIn, tokenIn } from "../https.ts";
import { ApiServer } from "./api-server.ts";
import { enrol } from "./enrolment.ts";
import { kubeletCredential } from "./kubelet.ts";

/** A clock can jump, and a machine can sleep, so no wait is longer. */
const lookEveryMs = 10_000;
const longestRetryMs = 2 * unitMs.m;
/** A refusal of a certificate that is newer than this would not be mended by another. */
const leastAgeMs = 15 * unitMs.m;

interface Held extends KeyPairPem, Validity {
  renewAt: number;
}

/** A machine's certificate. It is kept in one file with its key, so that no crash can part the two. */
export class MachineCertificate {
  readonly machine: string;
  readonly #settings: CertificateSettings;
  readonly #peer: Peer;
  readonly #log: Log;
  #held: Held | undefined;
  #obtainedAt = Number.NEGATIVE_INFINITY;
  #isUnsaved = false;
  #nap: AbortController | undefined;

  constructor(settings: CertificateSettings, apiServer: Peer, log: Log) {
    this.machine = machineNameIn(settings);
    this.#settings = settings;
    this.#peer = apiServer;
    this.#log = log;
    this.#held = this.#stored();
  }

  get isCurrent(): boolean {
    return Date.now() < (this.#held?.notAfter ?? 0);
  }

  readonly credential = (): Credential => {
    if (this.#held && this.isCurrent) return this.#held;
    throw new HallpassError("unavailable", this.#lack);
  };

  /** For when the API server no longer knows its authority. */
  renewEarly(): void {
    if (!this.#held?.renewAt || performance.now() < this.#obtainedAt + leastAgeMs) return;
    this.#held.renewAt = 0;
    this.#nap?.abort();
  }

  /** Enrols, and then renews, until the signal aborts. */
  async keep(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      const errors = Date.now() < (this.#held?.renewAt ?? 0) ? [] : await this.#obtain(signal);
      failures = errors.length > 0 ? failures + 1 : 0;
      if (failures > 0 && !signal.aborted)
        this.#log.error(
          { errors },
          `${this.isCurrent ? "cannot renew its certificate" : this.#lack}, and will try again`,
        );
      this.#save();
      const dueInMs = Math.min(Math.max((this.#held?.renewAt ?? 0) - Date.now(), 1000), lookEveryMs);
      this.#nap = within(signal);
      await pause(failures > 0 ? backoffMs(3 + failures, longestRetryMs) : dueInMs, this.#nap.signal);
      this.#nap.abort();
    }
  }

  get #lack(): string {
    return this.#held
      ? `its certificate ran out at ${new Date(this.#held.notAfter).toISOString()}`
      : "it has no certificate yet";
  }

  /** Asks with each credential in turn. Returns why none would do, or nothing if one did. */
  async #obtain(signal: AbortSignal): Promise<string[]> {
    const { kubelet, bootstrapToken, lifetime, every } = this.#settings;
    const askers = {
      "its own certificate": this.isCurrent && this.credential,
      "the kubelet's credential": kubelet && (() => kubeletCredential(kubelet)),
      "the bootstrap token": bootstrapToken && tokenIn(bootstrapToken),
    };
    const errors: string[] = [];
    for (const [by, credential] of Object.entries(askers)) {
      if (!credential) continue;
      try {
        const api = new ApiServer(this.#peer, credential);
        const held = this.#examine(await enrol(api, { machine: this.machine, lifetime, every }, this.#log, signal));
        [this.#held, this.#obtainedAt, this.#isUnsaved] = [held, performance.now(), true];
        this.#save();
        this.#log.info({ by, expires: new Date(held.notAfter).toISOString() }, "got a certificate");
        return Date.now() < held.renewAt
          ? []
          : ["The new certificate is due for renewal already. Check this machine's clock."];
      } catch (error) {
        errors.push(`With ${by}: ${messageOf(error)}`);
      }
    }
    return errors;
  }

  #save(): void {
    const { file } = this.#settings;
    try {
      if (this.#held && this.#isUnsaved) replaceFile(file, `${this.#held.certificate}\n${this.#held.key}`);
      this.#isUnsaved = false;
    } catch (error) {
      this.#log.error({ file, error: messageOf(error) }, "cannot store its certificate, which a restart would lose");
    }
  }

  /** A disk image may have been made from another machine. */
  #stored(): Held | undefined {
    const { file } = this.#settings;
    try {
      return existsSync(file) ? this.#examine({ certificate: textIn(file), key: textIn(file) }) : undefined;
    } catch (error) {
      this.#log.warn({ file, error: messageOf(error) }, "cannot use the stored certificate, and will replace it");
      return undefined;
    }
  }

  #examine(pair: KeyPairPem): Held {
    if (!belongTogether(pair)) throw new Error("it is not a certificate and its key");
    const { subject, validFrom, validTo } = new X509Certificate(pair.certificate);
    if (!subject.split("\n").includes(`CN=${machineUserPrefix}${this.machine}`))
      throw new Error(`the certificate is not for the Machine ${this.machine}`);
    const validity = { notBefore: Date.parse(validFrom), notAfter: Date.parse(validTo) };
    return { ...pair, ...validity, renewAt: renewalTime(validity, Math.random()) };
  }
}

function machineNameIn({ machine, machineFile = "" }: CertificateSettings): string {
  const name = objectName.safeParse(machine ?? textIn(machineFile)).data;
  if (name) return name;
  throw new HallpassError("invalid", `${machineFile} must hold the name of this machine's Machine, and nothing else.`);
}
