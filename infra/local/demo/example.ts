import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { shellWord } from "../../../rules/text/shell.ts";
import { packageRoot } from "../../programs/package-root.ts";
import type { LocalStack } from "../stack.ts";

const file = (name: string) => join(packageRoot, "examples", "log-shipper", name);

export const example = {
  namespace: file("namespace.yaml"),
  daemonSet: file("daemonset.yaml"),
  /** The same, with one more capability. */
  greedyDaemonSet: file("daemonset-sys-module.yaml"),
  extraCapability: "SYS_MODULE",
  /** A copy of its pod, and the user who tries to start that. */
  borrowedPod: file("borrowed-pod.yaml"),
  editor: "editor",
  allowlist: file("allowlist.yaml"),
  synchronizer: file("synchronizer.yaml"),
  /** Where the synchronizer expects the allowlist. */
  path: "log-shipper/allowlist.yaml",
};

export type Print = (...lines: string[]) => void;

/** Somewhere that the example can be played. Each step prints what it does. */
export interface DemoTarget {
  onlyWarns: boolean;
  /** Submits a manifest, and returns the objection to it, if there is one. */
  submit(manifest: string): Promise<string | undefined>;
  /** Submits a Pod as someone who may edit the namespace. It is absent where there can be no such user. */
  submitAsEditor?(manifest: string): Promise<string | undefined>;
  /** Uploads the allowlist, and returns when admission has it. */
  install(): Promise<void>;
}

/** A path as the reader would type it. */
export function typed(path: string): string {
  const near = isAbsolute(path) ? relative(process.cwd(), path) : path;
  return shellWord(near.startsWith("..") ? path : near);
}

export function uploadedFile({ description }: LocalStack): string {
  return join(description.bucket, example.path);
}

/** The story starts without the allowlist. A copy that someone has edited is set aside, and not lost. */
export function withdrawExample(stack: LocalStack): void {
  const uploaded = uploadedFile(stack);
  if (!existsSync(uploaded)) return;
  if (readFileSync(uploaded).equals(readFileSync(example.allowlist))) {
    rmSync(uploaded);
    return;
  }
  const kept = `${uploaded}.${Date.now()}.kept`;
  renameSync(uploaded, kept);
  stack.workspace.progress(`Moved your edited allowlist to ${typed(kept)}.`);
}

export function uploadExample(stack: LocalStack, print: Print): void {
  const uploaded = uploadedFile(stack);
  print(`$ cp ${typed(example.allowlist)} ${typed(uploaded)}`);
  mkdirSync(dirname(uploaded), { recursive: true });
  copyFileSync(example.allowlist, uploaded);
}
