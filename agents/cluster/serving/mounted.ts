import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { pause } from "../../../clients/pause.ts";
import type { KeyPairPem } from "../../../clients/tls/certificates.ts";
import { belongTogether } from "../../../clients/tls/certificates.ts";
import { decodeText } from "../../../rules/documents/decode.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import type { Certificates } from "./certificates.ts";

const lookEveryMs = 1000;

/** A certificate in files, which someone else renews. */
export class MountedCertificates implements Certificates {
  readonly #files: { certificate: string; key: string; ca?: string };
  readonly #context: AgentContext;
  #pair: (KeyPairPem & { ca?: string }) | undefined;

  constructor(files: { certificate: string; key: string; ca?: string }, context: AgentContext) {
    this.#files = files;
    this.#context = context;
  }

  async run(): Promise<void> {
    const { log, signal } = this.#context;
    for (let reported = ""; !signal.aborted; await pause(lookEveryMs, signal)) {
      try {
        await this.#read();
        reported = "";
      } catch (cause) {
        const message = `Cannot serve with ${this.#files.certificate} and ${this.#files.key}: ${messageOf(cause)}. Check both files.`;
        if (!this.#pair) throw new HallpassError("invalid", message, { cause });
        if (message !== reported) log.warn({ error: message }, "the old certificate stays in use");
        reported = message;
      }
    }
  }

  current(): KeyPairPem | undefined {
    return this.#pair;
  }

  async maintain(publish: (bundle: string | undefined) => Promise<boolean>): Promise<void> {
    if (this.#pair) await publish(this.#pair.ca);
  }

  async #read(): Promise<void> {
    const read = async (file: string) => decodeText(await readFile(file));
    const files = this.#files;
    const pair = {
      certificate: await read(files.certificate),
      key: await read(files.key),
      ca: files.ca && (await read(files.ca)),
    };
    if (isDeepStrictEqual(pair, this.#pair)) return;
    // The two files may be caught between their writes, and an empty one would pass for none.
    if (!belongTogether(pair)) throw new Error("they are not a certificate and its key, in PEM form");
    createSecureContext({ cert: pair.certificate, key: pair.key });
    if (pair.ca !== undefined) new X509Certificate(pair.ca);
    this.#pair = pair;
  }
}
