import { X509Certificate } from "node:crypto";
import { EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { type RunnerPorts, runController } from "../../../clients/control/controller.ts";
import { isKeyPair, type KeyPairPem } from "../../../clients/tls/keys.ts";
import { mountedInUse, mountedToServe, type ObservedCertificate } from "../../../rules/certificates/rotation.ts";
import { decodeText } from "../../../rules/documents/decode.ts";
import { unique } from "../../../rules/text/order.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import type { Certificates } from "./certificates.ts";

const resyncMs = 1000;

interface Files {
  certificate: string;
  key: string;
  ca?: string;
}

/** A certificate in files, which someone else renews. It throws if they cannot give a first one. */
export class MountedCertificates extends EventEmitter<{ change: [] }> implements Certificates {
  #seen: (KeyPairPem & ObservedCertificate)[] = [];

  constructor(files: Files, ports: RunnerPorts) {
    super();
    const reconcile = (now: number) => {
      try {
        this.#read(files, now);
      } catch (cause) {
        const message = `Cannot serve with ${files.certificate} and ${files.key}: ${messageOf(cause)}. Check both files.`;
        throw new HallpassError("invalid", message, { cause });
      }
    };
    reconcile(ports.clock.now());
    const warning = "the old certificate stays in use";
    void runController({ name: "mounted-certificate", resyncMs, maxDelayMs: resyncMs, warning, reconcile }, ports);
  }

  toServe(now: number): KeyPairPem | undefined {
    return mountedToServe(this.#seen, now);
  }

  bundle(now: number): { pem?: string } {
    const authorities = unique(mountedInUse(this.#seen, now).flatMap(({ ca }) => ca?.trim() ?? []));
    return { pem: authorities.map((ca) => `${ca}\n`).join("") || undefined };
  }

  #read(files: Files, now: number): void {
    const read = (file: string) => decodeText(readFileSync(file));
    const pair = { certificate: read(files.certificate), key: read(files.key), ca: files.ca && read(files.ca) };
    const last = this.#seen.at(-1);
    if (isDeepStrictEqual({ ...pair, seenAt: last?.seenAt }, last)) return;
    // The two files may be caught between their writes, and an empty one would pass for none.
    if (!isKeyPair(pair)) throw new Error("they are not a certificate and its key, in PEM form");
    createSecureContext({ cert: pair.certificate, key: pair.key });
    if (pair.ca !== undefined) new X509Certificate(pair.ca);
    this.#seen = [...mountedInUse(this.#seen, now), { ...pair, seenAt: now }];
    this.emit("change");
  }
}
