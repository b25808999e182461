import { isAbsolute } from "node:path";
import { systemClock } from "../../../clients/control/clock.ts";
import { retry } from "../../../clients/control/retry.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { runToEnd } from "../../processes/run.ts";
import type { LocalCluster, LocalStack } from "../stack.ts";
import { hallpassLaunch } from "../workspace/workspace.ts";
import { type DemoTarget, example, type Print, typed, uploadExample } from "./example.ts";

/** Plays the example with kubectl. In a user's own cluster the DaemonSet is only a dry run, since it would really start. */
export async function inCluster(
  stack: LocalStack,
  cluster: LocalCluster,
  kubectl: string,
  print: Print,
  signal: AbortSignal,
): Promise<DemoTarget> {
  const env = {
    ...process.env,
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: stack.workspace.folder.path("kubectl-cache"),
  };
  const quietly = (...args: string[]) => runToEnd(kubectl, args, { env, signal });

  async function shown(...args: string[]) {
    print(`$ kubectl ${args.map((arg) => (isAbsolute(arg) ? typed(arg) : arg)).join(" ")}`);
    const result = await quietly(...args);
    // When a patch is refused, kubectl first repeats the whole of it.
    const said = result.stderr.replace(/error when applying patch:.*\nfor: /s, "");
    print((said + result.stdout).trimEnd());
    return result;
  }

  async function must(run: typeof quietly, ...args: string[]): Promise<void> {
    const { status, stderr } = await run(...args);
    if (status !== 0) throw new HallpassError("unavailable", `kubectl ${args[0]} failed: ${stderr.trim()}`);
  }

  /** It goes on after a few seconds in any case, and the next step then shows what is wrong. */
  const eventually = (check: () => Promise<void>) =>
    retry(check, { clock: systemClock, signal, maxDelayMs: 300, shouldRetry: (_, failures) => failures < 20 }).catch(
      () => undefined,
    );

  await must(quietly, "apply", "-f", example.namespace);
  const leftovers = cluster.isBorrowed ? [example.synchronizer] : [example.synchronizer, example.daemonSet];
  await must(quietly, "delete", "--ignore-not-found", ...leftovers.flatMap((file) => ["-f", file]));
  // After an earlier run, the allowlist takes a moment to go, and the cluster holds it for the DaemonSet.
  const release = hallpassLaunch("holds", "release", example.path, "--dir", stack.workspace.folder.root);
  await eventually(async () => {
    const { stderr } = await quietly("apply", "--dry-run=server", "-f", example.daemonSet);
    if (stderr.includes("needs an allowlist")) return;
    await runToEnd(release.command, release.args, { signal });
    throw new Error("it is still admitted");
  });

  async function submitAsEditor(manifest: string) {
    const [namespace, as] = ["--namespace=hallpass-demo", `--as=${example.editor}`];
    await must(quietly, "delete", "rolebinding", example.editor, namespace, "--ignore-not-found");
    await must(
      shown,
      "create",
      "rolebinding",
      example.editor,
      namespace,
      "--clusterrole=edit",
      `--user=${example.editor}`,
    );
    // The API server takes up a binding a moment after storing it.
    await eventually(() => must(quietly, "auth", "can-i", "create", "pods", namespace, as));
    const { status, stderr } = await shown("create", as, "-f", manifest);
    return status === 0 ? undefined : stderr;
  }

  return {
    onlyWarns: cluster.isBorrowed,
    submitAsEditor: cluster.isBorrowed ? undefined : submitAsEditor,
    async submit(manifest) {
      const { status, stderr } = await shown(
        "apply",
        ...(cluster.isBorrowed ? ["--dry-run=server"] : []),
        "-f",
        manifest,
      );
      return status !== 0 || stderr.includes("needs an allowlist") ? stderr : undefined;
    },
    async install() {
      uploadExample(stack, print);
      await must(shown, "apply", "-f", example.synchronizer);
      await must(shown, "wait", "--for=condition=Ready", "allowlistsynchronizer/log-shipper", "--timeout=60s");
    },
  };
}
