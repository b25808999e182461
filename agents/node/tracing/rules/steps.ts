import { numbersOfCall } from "../../../../rules/tracing/calls.ts";
import {
  type Actions,
  enforces,
  type Filter,
  type Range,
  type Rule,
  type Subject,
} from "../../../../rules/tracing/policy.ts";
import { widthOf } from "../../../../rules/tracing/values.ts";
import { actionBits, endpointOffsets, is32BitNumber, long, negated, type Step, signed } from "../kernel/layout.ts";
import { abis, type Moment } from "./sites.ts";
/** What a rule is to do at one site. One that reports at a return enforces at the entry, where it can still prevent. */
export interface Duty {
  moment: Moment;
  posts: boolean;
  enforces: boolean;
  /** It only has the kernel describe each program as it starts, for the sake of its exit. */
  announces?: boolean;
}

export function dutiesOf(rule: Rule, mayEnforce: boolean): { rule: Rule; duty: Duty }[] {
  const taken = mayEnforce ? rule.selectors.map(({ actions }) => actions).filter(enforces) : [];
  const moment = taken.some(({ error }) => error) ? "override" : "entry";
  if (rule.hook.kind === "exit") {
    const start: Rule = {
      ...rule,
      hook: { kind: "exec" },
      selectors: [{ filters: [], actions: { posts: false, kills: false } }],
    };
    return [
      { rule: start, duty: { moment, posts: false, enforces: false, announces: true } },
      { rule, duty: { moment, posts: true, enforces: false } },
    ];
  }
  if (!rule.isAtReturn || rule.hook.kind === "any call")
    return [{ rule, duty: { moment: rule.isAtReturn ? "return" : moment, posts: true, enforces: true } }];
  const reporting = { rule, duty: { moment: "return", posts: true, enforces: false } } as const;
  return taken.length > 0 ? [reporting, { rule, duty: { moment, posts: false, enforces: true } }] : [reporting];
}

interface StepContext {
  /** Returns the number of a set that has these members. */
  setOf(members: Range[]): number;
  hostNamespaces: ReadonlyMap<Subject, bigint>;
}

export function stepsOf(rule: Rule, duty: Duty, context: StepContext): Step[] {
  const steps: Step[] = [];
  for (const { filters, actions } of rule.selectors) {
    const otherwise = steps.length + filters.length + 1;
    steps.push(...filters.map((filter) => ({ ...testOf(filter, rule, context), otherwise })), actionOf(actions, duty));
  }
  return steps;
}

function actionOf({ posts, kills, error, rateLimit }: Actions, duty: Duty): Step {
  const flags = [
    posts && duty.posts && actionBits.post,
    kills && actionBits.kill,
    error && actionBits.override,
    duty.announces && actionBits.announce,
    rateLimit && actionBits[rateLimit.scope],
  ].reduce<number>((all, bit) => all | (bit || 0), 0);
  return { test: "act", flags, set: error, operand: BigInt(rateLimit?.ms ?? 0) * 1_000_000n };
}

function testOf(
  { subject, test, isNegated }: Filter,
  { args, result }: Rule,
  { setOf, hostNamespaces }: StepContext,
): Step {
  const { type } = (typeof subject === "number" ? args[subject] : subject === "result" ? result : undefined) ?? {};
  const step = { subject, flags: (isNegated ? negated : 0) | (type && widthOf(type)?.isSigned ? signed : 0) };
  const whole = (bytes: Uint8Array): Range => ({ bytes, bits: 8 * bytes.length });
  switch (test.is) {
    case "in":
    case "descended from": {
      const numbers = [
        ...test.numbers,
        ...(test.calls ?? []).flatMap(numbersOf),
        ...(test.orHost ? [hostNamespaces.get(subject) ?? 0n] : []),
      ];
      return { ...step, test: test.is, set: setOf(numbers.map((number) => whole(long(number)))) };
    }
    case "equal":
    case "prefix":
      return {
        ...step,
        test: "prefix",
        set: setOf(test.texts.map((text) => whole(Buffer.from(test.is === "equal" ? `${text}\0` : text)))),
      };
    case "postfix":
      return { ...step, test: "postfix", set: setOf(test.texts.map((text) => whole(Buffer.from(text).reverse()))) };
    case "field":
      return { ...step, test: "field", set: setOf(test.ranges), operand: BigInt(endpointOffsets[test.field]) };
    default:
      return { ...step, test: test.is, operand: test.operand };
  }
}

function numbersOf(call: string): bigint[] {
  return abis.flatMap((abi, isNarrow) =>
    numbersOfCall(call, abi).map((number) => BigInt(number | (isNarrow && is32BitNumber))),
  );
}
