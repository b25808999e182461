import { createHmac } from "node:crypto";
import { Readable } from "node:stream";
import { followLinks } from "../../../clients/git/links.ts";
import { readBlobs, readChanges, readRefs, readTree } from "../../../clients/git/output.ts";
import { authenticateWebhook } from "../../../clients/git/webhook.ts";
import { gitSettings } from "../../../schemas/config/git.ts";
import type { Parser } from "./parser.ts";

const [a, b] = ["a", "b"].map((digit) => digit.repeat(40));
const all = (read) => (bytes) => Readable.from(read(Readable.from([bytes]))).toArray();

export const git: Record<string, Parser> = {
  "a Git source's settings": {
    seeds: [
      { url: "https://a.example:8443/b.git", ref: "team/main", folder: "./c/", credentials: "d", username: "e" },
      { url: "git@a.example:b.git", credentials: "d", knownHosts: "e", pollEvery: "1m" },
    ],
    parse: (value) => gitSettings.safeParse(value),
  },
  "git's refs": { seeds: [`${a}\tHEAD\n${b}\trefs/tags/v1^{}\n`], parse: (bytes) => readRefs(Readable.from([bytes])) },
  "git's tree": {
    seeds: [`100644 blob ${a}      12\ta b.yaml\0${`160000 commit ${b}       -\tc\0`}`],
    parse: all(readTree),
  },
  "git's blobs": {
    seeds: ["\nab\n\n\n"],
    parse: (bytes) => readBlobs(Readable.from([bytes]), [{ size: 2 }, { size: 0 }]),
  },
  "git's log": {
    seeds: [`${a}\0\0::100644 100644 100644 ${a} ${a} ${b} MM\0a\0${b}\0\n:000000 100644 ${a} ${b} A\0a\0`],
    parse: all(readChanges),
  },
  "links in a repository": {
    seeds: ["a/b.yaml\nc>a\na/d>../c/./b.yaml\ne>e/.."],
    parse(bytes) {
      const lines = String(bytes)
        .split("\n", 8)
        .map((line) => line.split(">"));
      const targets = new Map(lines.map(([path, target]) => [{ path, isLink: target !== undefined }, target]));
      return [...followLinks([...targets.keys()], targets, () => true)];
    },
  },
  "a webhook's signature": {
    seeds: [`sha256=${createHmac("sha256", "s").digest("hex")}`],
    parse: (bytes) =>
      authenticateWebhook({ headers: { "x-hub-signature-256": String(bytes) }, body: Readable.from([]) }, "s").then(
        () => true,
      ),
  },
};
