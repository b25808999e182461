import { dirname } from "node:path";
import { shellWord } from "../../../rules/text/shell.ts";
import { onPath } from "../../programs/installers.ts";
import { packageRoot } from "../../programs/package-root.ts";
import { installedProgram } from "../../programs/programs.ts";
import type { LocalStack } from "../stack.ts";
import { example, typed, uploadedFile } from "./example.ts";

export function describeNextSteps(
  stack: LocalStack,
  { staysUp, played }: { staysUp: boolean; played: boolean },
): string[] {
  const hallpass = process.cwd() === packageRoot ? "npx --no-install hallpass" : "hallpass";
  const { kubeconfig, bucket, uiUrl } = stack.description;
  const offline = [
    `  ${hallpass} check ${typed(example.greedyDaemonSet)} --allowlist ${typed(example.allowlist)}`,
    `  ${hallpass} generate YOUR-MANIFEST.yaml`,
  ];
  if (!staysUp)
    return ["Try next:", ...offline, "  npm start   # in a terminal, where the stack stays up for you to use"];

  const heading = `Hallpass is up. Its bucket is ${typed(bucket)}, and its logs are in ${typed(stack.workspace.folder.path("logs"))}.`;
  const ending = `See it all at ${uiUrl}\nCtrl-C stops it, and it resumes from the same state next time.`;
  if (!kubeconfig) return [heading, "It has no API server. Try next, in another terminal:", ...offline, ending];

  const kubectl = onPath("kubectl") ? undefined : installedProgram("kubectl");
  const dryRun = stack.cluster?.isBorrowed ? " --dry-run=server" : "";
  const steps = played
    ? [
        "  kubectl get allowlistsynchronizers,workloadallowlists",
        `  ${hallpass} generate ${typed(example.greedyDaemonSet)} --update ${typed(example.allowlist)} --allow-wider > ${typed(uploadedFile(stack))}`,
        `  kubectl apply${dryRun} -f ${typed(example.greedyDaemonSet)}   # accepted now`,
      ]
    : [
        `  ${hallpass} generate YOUR-MANIFEST.yaml > ${typed(`${bucket}/mine.yaml`)}`,
        "  # then name mine.yaml in an AllowlistSynchronizer",
      ];
  return [
    heading,
    "Try next, in another terminal:",
    `  export KUBECONFIG=${shellWord(kubeconfig)}${kubectl ? ` PATH=${shellWord(dirname(kubectl))}:"$PATH"` : ""}`,
    ...steps,
    ...(stack.description.pids.nodeAgent
      ? ["inventory", "events"].map((it) => `  ${hallpass} ${it} --dir ${typed(stack.workspace.folder.root)}`)
      : []),
    ending,
  ];
}
