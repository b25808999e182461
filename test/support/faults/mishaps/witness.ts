import { readFileSync } from "node:fs";
import { systemClock } from "../../../../clients/control/clock.ts";
import { messageOf } from "../../../../schemas/errors.ts";
import { listAll, resourceOf } from "../../cluster.ts";
import { outputOf } from "../../command.ts";
import { controllerFor } from "../../objects.ts";
import { becomes, eventually } from "./checks.ts";
import { type Fleet, folders, podOf } from "./fleet.ts";

/**
 * Each has a file of its own, so that none is kept going by another's hold. The busy ones are put to work all the time. The
 * idle ones have no pod when a mishap begins, and are put to work while it stands.
 */
const workloads = [
  { name: "busy-daemon", kind: "DaemonSet" },
  { name: "busy-deployment", kind: "Deployment" },
  { name: "busy-cron", kind: "CronJob" },
  { name: "idle-deployment", kind: "Deployment" },
  { name: "idle-cron", kind: "CronJob" },
];
type Workload = (typeof workloads)[number];
const [busy, idle] = ["busy", "idle"].map((it) => workloads.filter(({ name }) => name.startsWith(it)));

export const witnessed = workloads.map(({ name }) => name);

const [pods, jobs] = [podOf("any"), controllerFor("Job", podOf("any"))].map(resourceOf);
const [never, atOnce] = ["@every 1000h", "@every 1s"];

/** A workload with no pod, unless it is a DaemonSet. */
export function atRest(kind: string, name: string) {
  const object = controllerFor(kind, podOf(name));
  const specs = {
    // No pod becomes ready without a kubelet, so a rolling update would never end.
    Deployment: { replicas: 0, strategy: { type: "Recreate" }, revisionHistoryLimit: 1 },
    CronJob: { schedule: never, concurrencyPolicy: "Forbid" },
  };
  return { ...object, spec: { ...object.spec, ...specs[kind] } };
}

/** Has Kubernetes' own controllers make pods for workloads that depend on their passes, and notes each refusal. */
export class Witness {
  readonly #fleet: Fleet;
  readonly #ending = new AbortController();
  #loops: Promise<void>[] = [];
  #failures: string[] = [];
  #pods = 0;
  #linesRead = 0;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  async start(): Promise<void> {
    await Promise.all(witnessed.map((name) => this.#fleet.install(name, folders.workloads)));
    for (const object of workloads.map(({ kind, name }) => atRest(kind, name)))
      await this.#fleet.api.apply(resourceOf(object), object);
    const { signal } = this.#ending;
    this.#loops = busy.map(async (workload) => {
      for (; !signal.aborted; await systemClock.sleep(1000, signal)) await this.#work(workload);
    });
  }

  async wakeTheIdle(): Promise<void> {
    await Promise.all(idle.map((workload) => this.#work(workload)));
  }

  async stop(): Promise<void> {
    this.#ending.abort();
    await Promise.all(this.#loops);
  }

  /** What it has seen since it was last asked. A controller tries again after a refusal, so only its log has them all. */
  take(): { pods: number; refusals: string[] } {
    const lines = readFileSync(this.#fleet.workspace.processes.logOf("controllerManager"), "utf8").split("\n");
    const logged = lines.slice(this.#linesRead, -1).filter((line) => /denied the request|calling webhook/.test(line));
    const seen = { pods: this.#pods, refusals: [...this.#failures, ...logged] };
    [this.#pods, this.#failures, this.#linesRead] = [0, [], lines.length - 1];
    return seen;
  }

  /** It leaves the workload at rest. */
  async #work({ kind, name }: Workload): Promise<void> {
    const { api } = this.#fleet;
    const kubectl = (...args: string[]) => outputOf(this.#fleet.kubectl([...args, "--namespace", "tools"]));
    const own = async (resource) =>
      (await listAll(api, resource)).map(({ metadata }) => metadata.name).filter((it) => it.startsWith(name));
    const note = (error: unknown) => void this.#failures.push(`${kind} ${name}: ${messageOf(error)}`);
    const makesPod = async (act: (before: string[]) => Promise<unknown>) => {
      const before = await own(pods);
      await act(before);
      await becomes("it has a new pod", async () => (await own(pods)).some((it) => !before.includes(it)), true);
      this.#pods++;
    };
    const scale = (count: number) => kubectl("scale", `deployment/${name}`, `--replicas=${count}`);
    const schedule = (schedule: string) =>
      kubectl("patch", `cronjob/${name}`, "--patch", JSON.stringify({ spec: { schedule } }));

    const steps = {
      DaemonSet: [() => makesPod((before) => Promise.all(before.map((it) => api.delete(pods, it))))],
      Deployment: [
        () => makesPod(() => scale(1)),
        () => makesPod(() => kubectl("rollout", "restart", `deployment/${name}`)),
        () => scale(0).then(() => becomes("its pods", () => own(pods), [])),
      ],
      CronJob: [
        () => makesPod(() => schedule(atOnce)),
        () => schedule(never),
        () =>
          eventually(async () => {
            const left = await own(jobs);
            if (left.length > 0) await kubectl("delete", "job", "--ignore-not-found", "--wait=false", ...left);
            if (left.length + (await own(pods)).length > 0) throw new Error("its Job or its pod is still there");
          }),
      ],
    };
    for (const step of steps[kind]) await step().catch(note);
  }
}
