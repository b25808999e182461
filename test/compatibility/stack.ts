import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, vi } from "vitest";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram, type Program, toolsFolder } from "../../infra/programs/programs.ts";
import { kubectlFor } from "../support/cluster.ts";
import { outputOf } from "../support/command.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import type { Scratch } from "../support/scratch.ts";

/** Most looks start a process, and the archive is written only every 10 s. */
export const polling = { timeout: 120_000, interval: 500 };

/** Each allowlist admits the pod of the same name, and no other. */
const imageOf = (name: string) => `registry.example.com/${name}`;
export const allowlistFile = (name: string) => yaml(allowlist({ name, entry: { image: imageOf(name) } }));
const podFile = (name: string) =>
  yaml(pod({ metadata: { name: undefined, generateName: `${name}-` }, container: { image: imageOf(name) } }));

/** One release's `hallpass up`, used only as the manual describes, so that the same calls work on every release. */
export class Stack {
  description;
  readonly #command: string;
  readonly #scratch: Scratch;
  readonly #child;
  readonly #ended;
  #output = "";

  constructor(command: string, nats: Program, scratch: Scratch) {
    [this.#command, this.#scratch] = [command, scratch];
    const PATH = [dirname(installedProgram(nats)), process.env.PATH].join(delimiter);
    this.#child = spawn(process.execPath, [command, "up", "--dir", scratch.root], {
      env: { ...process.env, PATH, HALLPASS_TOOLS: toolsFolder() },
    });
    this.#ended = once(this.#child, "close");
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.on("data", (text) => (this.#output += text));
  }

  async ready() {
    const hasEnded = () => this.#child.exitCode !== null || this.#child.signalCode !== null;
    const isReady = () => readdirSync(this.#scratch.root).includes("stack.json");
    // `up` has time-outs of its own, and its message says more than ours would.
    await vi.waitUntil(() => hasEnded() || isReady(), { timeout: 600_000 });
    expect(hasEnded(), this.#output).toBe(false);
    this.description = JSON.parse(readFileSync(this.#scratch.path("stack.json"), "utf8"));
  }

  async stop() {
    this.#child.kill("SIGINT");
    await this.#ended;
  }

  async stopNats() {
    process.kill(this.description.pids.nats, "SIGKILL");
    await expect.poll(() => this.#output, polling).toContain("nats stopped");
  }

  run(...args: string[]) {
    return outputOf(runToEnd(process.execPath, [this.#command, ...args, "--dir", this.#scratch.root]));
  }

  async json(...args: string[]) {
    return JSON.parse(await this.run(...args, "-o", "json"));
  }

  kubectl(args: string[], input?: string) {
    return kubectlFor(this.description.kubeconfig)(args, input);
  }

  createPod(name: string) {
    return this.kubectl(["create", "-f", "-"], podFile(name));
  }

  async upload(name: string) {
    // A hidden name is ignored, so the worker never reads half of the file.
    renameSync(this.#scratch.write("bucket/.upload", allowlistFile(name)), this.#scratch.path(`bucket/${name}.yaml`));
    await this.waitForFile(name);
  }

  /** Waits until the cluster has reported that every admission replica has the file. */
  async waitForFile(name: string) {
    const clusters = async () =>
      (await this.json("status")).files.find(({ path }) => path === `${name}.yaml`)?.clusters;
    await vi.waitFor(async () => expect(await clusters()).toMatchObject([{ state: "installed" }]), polling);
  }

  async events() {
    return jsonLines(await this.run("events", "--since", "1d", "-o", "json"));
  }

  archivedEvents() {
    return readdirSync(this.#scratch.path("archive"), { recursive: true })
      .filter((path) => path.endsWith(".jsonl.gz"))
      .flatMap((path) => jsonLines(String(gunzipSync(readFileSync(this.#scratch.path(`archive/${path}`))))));
  }

  /** An object that was deleted and made again has another UID. */
  async objects() {
    const kinds = "allowlistsynchronizers,workloadallowlists,secrets";
    const { items } = JSON.parse(await outputOf(this.kubectl(["get", kinds, "-n", "hallpass", "-o", "json"])));
    return items.map(({ kind, metadata: { name, uid }, spec, exemptions, matchingCriteria }) => ({
      kind,
      name,
      uid,
      spec,
      exemptions,
      matchingCriteria,
    }));
  }
}

function jsonLines(text: string) {
  return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}
