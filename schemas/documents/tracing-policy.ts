import * as z from "zod";
import { documentMetadata } from "../kubernetes/metadata.ts";

// The part of Tetragon's policies that Hallpass serves. Every object is strict, since a filter that was passed over would
// widen a policy that kills.

export const policyGroup = "cilium.io";

export const policyLimits = {
  onNode: 1000,
  hooks: 200,
  arguments: 6,
  steps: 64,
  values: 4096,
  valueBytes: 251,
} as const;

const numberTypes = [
  "int",
  "int8",
  "int16",
  "int32",
  "int64",
  "uint8",
  "uint16",
  "uint32",
  "uint64",
  "size_t",
] as const;
export const argumentTypes = [
  ...numberTypes,
  "syscall64",
  "string",
  "file",
  "path",
  "linux_binprm",
  "sock",
  "sockaddr",
  "cred",
  "cap_effective",
  "cap_inheritable",
  "cap_permitted",
  "nop",
] as const;
export type ArgumentType = (typeof argumentTypes)[number];

export const namespaceKinds = [
  "Uts",
  "Ipc",
  "Mnt",
  "Pid",
  "PidForChildren",
  "Net",
  "Time",
  "TimeForChildren",
  "Cgroup",
  "User",
] as const;
export type NamespaceKind = (typeof namespaceKinds)[number];

const actionNames = ["Post", "NoPost", "Sigkill", "Override"] as const;

/** It is made on demand, since `check` reads this file and seldom meets a policy. */
function define() {
  const list = <T extends z.ZodType>(item: T) => z.array(item).default([]);
  const values = z
    .array(z.union([z.string(), z.int()], "Give text or a whole number. Put a large one in quotes."))
    .max(policyLimits.values, `Give at most ${policyLimits.values}.`);
  const someValues = values.min(1, "Give at least one value.");
  const inOrNot = z.enum(["In", "NotIn"]);
  const symbol = z.string().regex(/^[!-~]{1,200}$/, "Give a name without spaces.");
  const word = z.string().regex(/^\w{1,100}$/, "Give a name of letters, digits and underscores.");
  const index = z.int().min(0, "Count from 0.").max(63, "No hook has so many.");

  const labelSelector = z.strictObject({
    matchLabels: z.record(z.string(), z.string()).default({}),
    matchExpressions: list(
      z.strictObject({
        key: z.string(),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
        values: list(z.string()),
      }),
    ),
  });

  const argumentFilter = z.strictObject({ index, operator: z.string(), values: values.default([]) });
  const selector = z.strictObject({
    matchArgs: list(argumentFilter),
    matchReturnArgs: list(argumentFilter),
    matchBinaries: list(
      z.strictObject({
        operator: z.enum(["In", "NotIn", "Prefix", "NotPrefix", "Postfix", "NotPostfix"]),
        values: someValues,
        followChildren: z.literal(false).optional(),
      }),
    ),
    matchNamespaces: list(z.strictObject({ namespace: z.enum(namespaceKinds), operator: inOrNot, values: someValues })),
    matchPIDs: list(
      z.strictObject({
        operator: inOrNot,
        values: someValues,
        followForks: z.boolean().optional(),
        isNamespacePID: z.boolean().optional(),
      }),
    ),
    matchCapabilities: list(
      z.strictObject({
        type: z.enum(["Effective", "Inheritable", "Permitted"]).default("Effective"),
        operator: inOrNot,
        values: someValues,
        isNamespaceCapability: z.boolean().optional(),
      }),
    ),
    matchActions: list(
      z.strictObject({
        action: z.enum(actionNames),
        argError: z.int().optional(),
        rateLimit: z.union([z.string(), z.int()], "Give a time, such as 1m.").optional(),
        rateLimitScope: z.enum(["thread", "process", "global"]).optional(),
      }),
    ),
  });

  const label = z.string().max(100, "Use at most 100 characters.").optional();
  const hook = z.strictObject({
    args: list(z.strictObject({ index, type: z.enum(argumentTypes), label })),
    selectors: list(selector),
    message: z.string().max(256, "Use at most 256 characters.").optional(),
    tags: z.array(z.string().max(128, "Use at most 128 characters.")).max(16, "Give at most 16.").optional(),
  });

  const spec = z.strictObject({
    hostSelector: z.record(z.string(), z.unknown()).nullish(),
    podSelector: labelSelector.nullish(),
    containerSelector: labelSelector.nullish(),
    options: list(
      z.strictObject({
        name: z.enum(["policy-mode", "disable-kprobe-multi", "disable-uprobe-multi"]),
        value: z.string(),
      }),
    ),
    lists: list(
      z.strictObject({
        name: z.string(),
        type: z.literal("syscalls").optional(),
        values: z.array(word).min(1, "Give at least one name."),
      }),
    ),
    kprobes: list(
      hook.extend({
        call: symbol,
        syscall: z.boolean().optional(),
        return: z.boolean().optional(),
        returnArg: z.strictObject({ index: index.optional(), type: z.enum(numberTypes), label }).optional(),
        ignore: z.strictObject({ callNotFound: z.boolean().optional() }).optional(),
      }),
    ),
    tracepoints: list(hook.extend({ subsystem: word, event: word })),
    lsmhooks: list(hook.extend({ hook: word })),
    uprobes: list(
      hook.extend({
        path: z.string().regex(/^\/[^\0]{1,1000}$/, "Give a file's whole path on the node."),
        symbols: z.array(symbol).min(1, "Give at least one function."),
      }),
    ),
  });
  return z.strictObject({
    apiVersion: z.literal(`${policyGroup}/v1alpha1`),
    kind: z.enum(["TracingPolicy", "TracingPolicyNamespaced"]),
    metadata: documentMetadata,
    spec,
  });
}

let defined: ReturnType<typeof define> | undefined;

export function tracingPolicy(): ReturnType<typeof define> {
  defined ??= define();
  return defined;
}

export type PolicySpec = z.infer<ReturnType<typeof define>>["spec"];
export type LabelSelector = NonNullable<PolicySpec["podSelector"]>;
export type HookSpec = Omit<PolicySpec["lsmhooks"][number], "hook">;
export type SelectorSpec = HookSpec["selectors"][number];
