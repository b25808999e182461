import { HallpassError } from "../../../schemas/errors.ts";
import { findProgram } from "../../programs/programs.ts";
import type { LocalStack } from "../stack.ts";
import { type DemoTarget, example, type Print, withdrawExample } from "./example.ts";
import { inCluster } from "./in-cluster.ts";
import { inProcess } from "./in-process.ts";

/** Plays the example from the start, and fails if any step turns out otherwise than it tells. */
export async function playDemo(stack: LocalStack, print: Print, signal: AbortSignal): Promise<void> {
  const { workspace, cluster } = stack;
  withdrawExample(stack);
  const kubectl =
    cluster &&
    (await findProgram("kubectl", workspace).catch((error: unknown) => {
      if (!(error instanceof HallpassError)) throw error;
      workspace.progress(`warning: the example is played without the API server. ${error.message}`);
    }));
  const play = (target: DemoTarget) => tell(target, print);
  await (cluster && kubectl
    ? play(await inCluster(stack, cluster, kubectl, print, signal))
    : inProcess(stack, print, play));
}

async function tell(target: DemoTarget, print: Print): Promise<void> {
  const refused = target.onlyWarns ? "is warned about" : "is refused";

  print("", `1. A privileged DaemonSet ${refused}.`);
  expect((await target.submit(example.daemonSet))?.includes("needs an allowlist"), "the DaemonSet was not refused");

  print("", "2. Its allowlist is uploaded, and a synchronizer asks for it.");
  await target.install();

  print("", "3. The same DaemonSet is accepted.");
  expect((await target.submit(example.daemonSet)) === undefined, "the DaemonSet was not accepted");

  print("", `4. With one more capability, it ${refused} again.`);
  const objection = await target.submit(example.greedyDaemonSet);
  expect(objection?.includes(`${example.extraCapability} is not listed`), `${example.extraCapability} was not refused`);

  print("", "5. Someone who may edit the namespace tries to borrow the pass with a copy of the pod, and is refused.");
  if (!target.submitAsEditor) return print("Left out here, since it would add a RoleBinding to your cluster.");
  expect((await target.submitAsEditor(example.borrowedPod))?.includes("does not hold"), "the copy was not refused");
}

function expect(held: boolean | undefined, what: string): void {
  if (held) return;
  throw new HallpassError(
    "invalid",
    `The example went wrong: ${what}. If the bucket has other allowlists, try a new --dir.`,
  );
}
