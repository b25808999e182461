import type { HookSpec, PolicySpec } from "../../schemas/documents/tracing-policy.ts";
import { collect } from "../collections/lists.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import { callNamed, callsWithoutReturn } from "./calls.ts";
import type { Hook, Rule } from "./policy.ts";
import { widthOf } from "./values.ts";

// What each entry of a policy's four lists of hooks asks to have hooked.

/** A rule, but for its filters and actions. */
export interface Target extends Pick<Rule, "hook" | "isAtReturn" | "result" | "isOptional"> {
  spec: HookSpec;
  errors: FieldErrors;
}

type Lists = PolicySpec["lists"];

/** The fields of `raw_syscalls`, counted as its format has them. */
export const rawCallFields = { number: 4, result: 5 };

export function readTargets(spec: PolicySpec, errors: FieldErrors): Target[] {
  const plain = (hook: Hook, spec: HookSpec, errors: FieldErrors): Target => ({
    hook,
    isAtReturn: false,
    spec,
    errors,
  });
  return [
    ...errors.each("kprobes", spec.kprobes, (it, at) => ofKprobe(it, spec.lists, at)),
    ...errors.each("tracepoints", spec.tracepoints, ofTracepoint),
    ...errors.each("lsmhooks", spec.lsmhooks, (it, at) => plain({ kind: "lsm", name: it.hook }, it, at)),
    ...errors.each("uprobes", spec.uprobes, (it, at) =>
      unique(it.symbols).map((name) => plain({ kind: "uprobe", path: it.path, name }, it, at)),
    ),
  ];
}

export function checkLists(lists: Lists, errors: FieldErrors): void {
  for (const [position, { name, type, values }] of lists.entries()) {
    const at = errors.at("lists", position);
    if (lists.findIndex((it) => it.name === name) < position)
      at.at("name").refuse("another list has this name", "Rename one.");
    if (type)
      at.each(
        "values",
        values,
        (value, at) => callNamed(value) ?? at.refuse(`${quoted(value)} is not a system call`, "Correct its name."),
      );
  }
}

export function callsInList(lists: Lists, name: string): string[] | undefined {
  const list = lists.find((it) => it.name === name && it.type);
  return list && collect(list.values, callNamed);
}

function ofKprobe(spec: PolicySpec["kprobes"][number], lists: Lists, errors: FieldErrors): Target[] | undefined {
  const listName = /^list:(.*)$/.exec(spec.call)?.[1];
  const list = lists.find(({ name }) => name === listName);
  if (listName !== undefined && !list)
    return errors.at("call").refuse(`there is no list named ${quoted(listName)}`, "Declare it under lists.");
  if (spec.return && !spec.returnArg)
    return errors.at("returnArg").refuse("missing", "With return, add it: {index: 0, type: int}.");

  const hooks = list?.type
    ? unique(callsInList(lists, list.name) ?? []).map((name): Hook => ({ kind: "call", name }))
    : collect(unique(list?.values ?? [spec.call]), (name) =>
        hookOfCall(name, spec.syscall ?? !list, errors.at("call")),
      );
  return hooks.map((hook) => {
    const cannotReturn = hook.kind === "call" && callsWithoutReturn.includes(hook.name);
    if (spec.return && cannotReturn)
      errors
        .at("return")
        .warn(
          `${hook.name} does not return as it went, so it is reported as it starts, with no result`,
          "Remove return.",
        );
    const isAtReturn = Boolean(spec.return) && !cannotReturn;
    return {
      hook,
      isAtReturn,
      result: isAtReturn ? spec.returnArg : undefined,
      isOptional: spec.ignore?.callNotFound,
      spec,
      errors,
    };
  });
}

function hookOfCall(written: string, isCall: boolean, errors: FieldErrors): Hook | undefined {
  if (written.startsWith("__ia32_"))
    return errors.refuse(
      "a call cannot be hooked for 32-bit programs alone",
      "Remove __ia32_, if it may act on 64-bit ones too.",
    );
  const name = callNamed(written);
  if (isCall)
    return name
      ? { kind: "call", name }
      : errors.refuse(
          `${quoted(written)} is not a system call`,
          "Correct its name, or for a kernel function add syscall: false.",
        );
  if (name && /^(__\w+_)?sys_/.test(written))
    return errors.refuse(`${written} is a system call`, "Remove syscall: false.");
  return /^[\w.]+$/.test(written)
    ? { kind: "function", name: written }
    : errors.refuse(`${quoted(written)} is not a function's name`, "Give one name, without a module or a wildcard.");
}

function ofTracepoint(spec: PolicySpec["tracepoints"][number], errors: FieldErrors): Target {
  const { subsystem, event: name, args } = spec;
  const target = (hook: Hook, isAtReturn = false): Target => ({ hook, isAtReturn, spec, errors });
  if (subsystem === "sched" && args.length === 0 && name === "sched_process_exec") return target({ kind: "exec" });
  if (subsystem === "sched" && args.length === 0 && name === "sched_process_exit") return target({ kind: "exit" });
  if (subsystem !== "raw_syscalls") return target({ kind: "tracepoint", subsystem, name });

  if (name !== "sys_enter" && name !== "sys_exit")
    errors.at("event").refuse(`${quoted(name)} is not in raw_syscalls`, "Write sys_enter or sys_exit.");
  errors.each("args", args, ({ index, type }, at) =>
    widthOf(type) && (index === rawCallFields.number || (index === rawCallFields.result && name === "sys_exit"))
      ? undefined
      : at.refuse(
          "only the call's number (4) and its result (5, in sys_exit) are supported",
          "For its arguments, list the call under kprobes.",
        ),
  );
  return target({ kind: "any call" }, name === "sys_exit");
}
