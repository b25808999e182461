import {
  type HookSpec,
  type PolicySpec,
  policyLimits,
  type SelectorSpec,
} from "../../schemas/documents/tracing-policy.ts";
import { type FieldErrors, formatField } from "../documents/problems.ts";
import { isCausedByProcess, readActions } from "./actions.ts";
import { readArgumentFilter } from "./argument-filters.ts";
import { callsInList, rawCallFields, type Target } from "./hooks.ts";
import { type Argument, enforces, type Filter, type Hook, type Rule, type Subject } from "./policy.ts";
import { readProcessFilters } from "./process-filters.ts";
import { widthOf } from "./values.ts";

const functionArguments = 6;

/** Adds its filters and actions to what a policy asks to have hooked. */
export function readRule({ spec, errors, ...target }: Target, lists: PolicySpec["lists"]): Rule {
  const { hook } = target;
  const rule: Rule = {
    ...target,
    field: formatField(errors.path),
    args: readArguments(spec.args, hook, errors),
    selectors: [],
    message: spec.message,
    tags: spec.tags,
  };
  rule.selectors = errors.each("selectors", spec.selectors, (selector, at) => ({
    filters: [
      ...at.each("matchArgs", selector.matchArgs, (filter, at) => ofArgument(filter, rule, lists, at)),
      ...at.each("matchReturnArgs", selector.matchReturnArgs, (filter, at) => ofResult(filter, rule, at)),
      ...readProcessFilters(selector, at),
    ],
    actions: readActions(selector.matchActions, hook, at),
  }));
  if (rule.selectors.length === 0) rule.selectors.push({ filters: [], actions: { posts: true, kills: false } });
  checkWhole(rule, errors);
  return rule;
}

function readArguments(written: HookSpec["args"], hook: Hook, errors: FieldErrors): Argument[] {
  const isTracepoint = hook.kind === "tracepoint" || hook.kind === "any call";
  // What a process passes could point anywhere, so it is never followed into the kernel's memory.
  const isFromUser =
    hook.kind === "call" || hook.kind === "uprobe" || (hook.kind === "tracepoint" && hook.subsystem === "syscalls");
  const args = errors.each("args", written, (it, at) => {
    if (it.type === "nop") return undefined;
    if (!isTracepoint && it.index >= functionArguments)
      at.at("index").refuse(`only the first ${functionArguments} arguments can be read`, "Count from 0.");
    const isPlain = it.type === "string" || (widthOf(it.type) && !it.type.startsWith("cap_"));
    if (!isPlain && (isFromUser ? it.type !== "sockaddr" : isTracepoint))
      at.at("type").refuse(
        `this hook has no argument of the type ${it.type}`,
        "Use a number or string, or hook a kernel function.",
      );
    if (it.type === "syscall64" && hook.kind !== "any call")
      at.at("type").refuse("only raw_syscalls has a call's number", "Write uint64.");
    return it;
  });
  if (args.length > policyLimits.arguments)
    errors.at("args").refuse(`more than the limit of ${policyLimits.arguments} are read`, "Remove some.");
  return args;
}

/** A filter names an argument by its index. On a tracepoint it may also count those that are listed. */
function ofArgument(
  { index, operator, values }: SelectorSpec["matchArgs"][number],
  { hook, args }: Rule,
  lists: PolicySpec["lists"],
  errors: FieldErrors,
): Filter | undefined {
  const counts = hook.kind === "tracepoint" || hook.kind === "any call";
  const argument = args.find((it) => it.index === index) ?? (counts ? args[index] : undefined);
  if (!argument)
    return errors.at("index").refuse(`args has no argument ${index}`, "List it there, with a type other than nop.");
  const isCallNumber = hook.kind === "any call" && argument.index === rawCallFields.number;
  const callsIn = isCallNumber ? (name: string) => callsInList(lists, name) : undefined;
  return readArgumentFilter(args.indexOf(argument), operator, { type: argument.type, values, callsIn }, errors);
}

function ofResult(
  { operator, values }: SelectorSpec["matchReturnArgs"][number],
  { result }: Rule,
  errors: FieldErrors,
): Filter | undefined {
  if (!result) return errors.refuse("this hook has no result", "Use a kprobe that has return: true and returnArg.");
  return readArgumentFilter("result", operator, { type: result.type, values }, errors);
}

function checkWhole({ hook, selectors }: Rule, errors: FieldErrors): void {
  const filters = selectors.flatMap((it) => it.filters);
  const asksOf = (subject: Subject) => filters.some((it) => it.subject === subject);
  const at = errors.at("selectors");
  if (filters.length + selectors.length > policyLimits.steps)
    at.refuse(
      `it has more than the limit of ${policyLimits.steps} selectors and filters`,
      "List the hook twice, with some in each.",
    );
  if (asksOf("result") && selectors.some(({ actions }) => enforces(actions)))
    at.refuse(
      "Sigkill and Override act before there is a result for matchReturnArgs",
      "List the hook twice: once to enforce, and once to report.",
    );
  if (hook.kind === "exit" && asksOf("binary"))
    at.refuse(
      "matchBinaries is not supported on an exit, when the binary has gone",
      "Choose the process by its container.",
    );
  if (!isCausedByProcess(hook))
    errors.warn(
      "if this hook runs in an interrupt, its event is put down to whichever process was interrupted",
      "Prefer a system call or a security_ function.",
    );
}
