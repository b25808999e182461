import { aborted } from "../../clients/control/signals.ts";
import { playDemo } from "../../infra/local/demo/demo.ts";
import { describeNextSteps } from "../../infra/local/demo/next-steps.ts";
import { LocalStack } from "../../infra/local/stack.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { note, print } from "../output/print.ts";
import { untilInterrupted } from "../process/interruption.ts";

interface UpOptions {
  dir: string;
  kubeconfig?: string;
  advertise?: string;
  node?: boolean;
  nodeIdentity?: "token" | "certificate";
  demo?: boolean;
}

export function up({ demo, ...options }: UpOptions): Promise<void> {
  if (options.advertise !== undefined && options.kubeconfig === undefined) {
    throw new HallpassError("usage", "--advertise goes with --kubeconfig. The local API server needs only loopback.");
  }
  if (options.nodeIdentity === "certificate" && options.kubeconfig !== undefined)
    throw new HallpassError(
      "usage",
      "--node-identity certificate configures the API server, so leave out --kubeconfig.",
    );
  return untilInterrupted(async (signal) => {
    const stack = await LocalStack.start({ ...options, page: true, progress: note, signal });
    try {
      if (demo) await playDemo(stack, print, signal);
      const staysUp = !demo || process.stdout.isTTY;
      print("", ...describeNextSteps(stack, { staysUp, played: demo ?? false }));
      if (staysUp) await aborted(signal);
    } finally {
      await stack.stop();
    }
  });
}
