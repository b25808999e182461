import { join } from "node:path";
import { type Abi, numbersOfCall } from "../../../../rules/tracing/calls.ts";
import { rawCallFields } from "../../../../rules/tracing/hooks.ts";
import type { Argument, Rule } from "../../../../rules/tracing/policy.ts";
import { widthOf } from "../../../../rules/tracing/values.ts";
import type { ArgumentType } from "../../../../schemas/documents/tracing-policy.ts";
import { HallpassError } from "../../../../schemas/errors.ts";
import type { Mechanism } from "../../../../schemas/records/tracing-status.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { anyEntryHook, anyReturnHook, type Reader, type Source, sizes } from "../kernel/layout.ts";
import type { Attachment } from "../kernel/programs.ts";
import { fieldsOfTracepoint } from "../kernel/tracefs.ts";
import type { Signature } from "../kernel/types.ts";

// Chooses how this kernel will serve each rule.

/** A place in the kernel at which rules run. */
export interface Site {
  /** Rules that have the same one share a hook. */
  key: string;
  /** A hook that the programs know by number. */
  fixedHook?: number;
  /** Each is made once, however many sites ask for it. Without `hook`, it is given this site's. */
  attachments: Attachment[];
  /** Its places in the table of system calls. */
  calls?: { positions: number[]; startsAProgram: boolean };
  sources: Source[];
}

export interface Machine extends Pick<Kernel, "lacks" | "types"> {
  hostRoot: string;
}

export type Moment = "entry" | "override" | "return";

export const abis: readonly [native: Abi, narrow: Abi] =
  process.arch === "arm64" ? ["arm64", "arm32"] : ["x64", "i386"];

/** How each type is read, and what a kernel function's argument must point to if it is to have it. */
const pointers: Partial<Record<ArgumentType, { reader: Reader; to: RegExp }>> = {
  string: { reader: "string", to: /^(unsigned )?char$/ },
  file: { reader: "file", to: /^file$/ },
  path: { reader: "path", to: /^path$/ },
  linux_binprm: { reader: "binprm", to: /^linux_binprm$/ },
  sock: { reader: "sock", to: /^sock$/ },
  sockaddr: { reader: "sockaddr", to: /^sockaddr/ },
  cred: { reader: "cred", to: /^cred$/ },
  ...Object.fromEntries(
    ["cap_effective", "cap_inheritable", "cap_permitted"].map((type) => [
      type,
      { reader: "capabilities", to: /^kernel_cap_t$/ },
    ]),
  ),
};

/** Nothing, if the kernel lacks a hook that the rule can do without. Throws `unavailable` with any other reason. */
export function siteOf(rule: Rule, moment: Moment, machine: Machine): Site | undefined {
  const { hook, args } = rule;
  const isAtReturn = moment === "return";
  const calls = { program: isAtReturn ? "call_return" : "call_entry", hook: 0 };
  switch (hook.kind) {
    case "exec":
    case "exit":
      return { key: hook.kind, attachments: [{ program: `process_${hook.kind}` }], sources: [] };
    case "any call": {
      const sources = args.map((it) =>
        it.index === rawCallFields.number
          ? sourceOf({ index: sizes.arguments, type: "uint64" })
          : sourceOf({ ...it, index: 0 }),
      );
      return {
        key: `${moment} any call`,
        fixedHook: isAtReturn ? anyReturnHook : anyEntryHook,
        attachments: [calls],
        sources,
      };
    }
    case "call": {
      const first = isAtReturn ? 2 * sizes.calls : 0;
      const positions = abis.flatMap((abi, at) =>
        numbersOfCall(hook.name, abi).map((number) => first + at * sizes.calls + number),
      );
      if (positions.length === 0) return absent(rule, `${process.arch} has no system call ${hook.name}`);
      const startsAProgram = hook.name.startsWith("execve");
      return {
        key: `${moment} call ${hook.name}`,
        attachments: [calls],
        calls: { positions, startsAProgram },
        sources: args.map(userSourceOf),
      };
    }
    case "uprobe": {
      need(machine, "uprobes");
      const probe = { name: hook.name, path: join(machine.hostRoot, hook.path) };
      return {
        key: `uprobe ${JSON.stringify(probe)}`,
        attachments: [{ program: "probe_entry", probe }],
        sources: args.map(userSourceOf),
      };
    }
    case "tracepoint":
      need(machine, "tracepoints");
      return ofTracepoint(hook, args);
    default:
      return ofFunction(rule, hook, moment, machine);
  }
}

function ofFunction(
  rule: Rule,
  { kind, name }: { kind: string; name: string },
  moment: Moment,
  machine: Machine,
): Site | undefined {
  const signature = machine.types.signatureOf(kind === "lsm" ? `bpf_lsm_${name}` : name);
  if (kind === "lsm") need(machine, "lsm");
  if (!signature) return absent(rule, `the kernel has no ${kind === "lsm" ? "LSM hook" : "function"} ${name}`);
  for (const argument of rule.args) checkArgument(argument, name, signature);
  if (!signature.hasResult && moment === "override") throw unserved(`${name} has no result to override`);

  const [target, sources] = [{ name, argumentCount: signature.pointees.length }, rule.args.map(sourceOf)];
  if (kind === "lsm") return { key: `lsm ${name}`, attachments: [{ program: "security_hook", target }], sources };
  const key = `${moment} function ${name}`;
  if (moment === "override" || machine.lacks.has("kprobes")) need(machine, "fentry");
  if (!machine.lacks.has("fentry")) return { key, attachments: [{ program: `function_${moment}`, target }], sources };
  const atReturn = [
    { program: "probe_keep", probe: { name } },
    { program: "probe_return", probe: { name, isAtReturn: true } },
  ];
  return { key, attachments: moment === "return" ? atReturn : [{ program: "probe_entry", probe: { name } }], sources };
}

/** A wrong type would have the program read some other part of the kernel's memory, and report it. */
function checkArgument({ index, type }: Argument, name: string, { pointees }: Signature): void {
  if (index >= pointees.length) throw unserved(`${name} has no argument ${index} in this kernel`);
  if (pointers[type]?.to.test(pointees[index] ?? "") === false)
    throw unserved(`argument ${index} of ${name} is not a ${type} in this kernel`);
}

function ofTracepoint({ subsystem, name }: { subsystem: string; name: string }, args: Argument[]): Site {
  const fields = fieldsOfTracepoint(subsystem, name);
  if (!fields) throw unserved(`the kernel has no tracepoint ${subsystem}/${name}`);
  const sources = args.map((argument): Source => {
    const { index, type } = argument;
    // A program is shown something else in place of the four common fields.
    const field = index >= 4 ? fields[index] : undefined;
    if (!field) throw unserved(`${subsystem}/${name} has no field ${index} of its own`);
    const { declaration, offset, size } = field;
    const plain = subsystem === "syscalls" ? userSourceOf(argument) : sourceOf(argument);
    if (type !== "string" || subsystem === "syscalls") return { ...plain, width: Math.min(plain.width, size), offset };
    if (declaration.startsWith("__data_loc char")) return { reader: "located string", width: size, offset };
    if (/^char \w+\[/.test(declaration)) return { reader: "inline string", width: Math.min(size, 255), offset };
    if (declaration.includes("char *")) return { ...plain, offset };
    throw unserved(`field ${index} of ${subsystem}/${name} is not a string`);
  });
  return {
    key: `tracepoint ${subsystem}/${name}`,
    attachments: [{ program: "tracepoint_hit", probe: { subsystem, name } }],
    sources,
  };
}

function sourceOf({ index, type }: Argument): Source {
  const { bytes = 8, isSigned = false } = widthOf(type) ?? {};
  return { reader: pointers[type]?.reader ?? (isSigned ? "signed" : "unsigned"), width: bytes, offset: 8 * index };
}

function userSourceOf(argument: Argument): Source {
  const source = sourceOf(argument);
  return source.reader === "string" || source.reader === "sockaddr"
    ? { ...source, reader: `user ${source.reader}` }
    : source;
}

function need({ lacks }: Machine, mechanism: Mechanism): void {
  if (lacks.has(mechanism)) throw unserved(`it needs ${mechanism}, which this node lacks: ${lacks.get(mechanism)}`);
}

function absent({ isOptional }: Rule, why: string): undefined {
  if (!isOptional) throw unserved(why);
}

function unserved(why: string): HallpassError {
  return new HallpassError("unavailable", why);
}
