import type { DocumentKind } from "../../schemas/documents/document-kinds.ts";
import type { ArgumentType, NamespaceKind } from "../../schemas/documents/tracing-policy.ts";
import type { DocumentMetadata } from "../../schemas/kubernetes/metadata.ts";
import type { Selection } from "./selection.ts";

/** A policy that has been checked, in the terms in which a node serves it. */
export interface Policy {
  /** A hash of the document. */
  id: string;
  name: string;
  document: { kind: DocumentKind; metadata: DocumentMetadata & { namespace?: string } };
  selection: Selection;
  /** Its actions are reported, and not taken. */
  isMonitoring: boolean;
  rules: Rule[];
}

export type Hook =
  | { kind: "exec" | "exit" | "any call" }
  | { kind: "call" | "function"; name: string }
  | { kind: "lsm"; name: string }
  | { kind: "tracepoint"; subsystem: string; name: string }
  | { kind: "uprobe"; path: string; name: string };

export interface Argument {
  index: number;
  type: ArgumentType;
  label?: string;
}

/** One hook of one policy. */
export interface Rule {
  hook: Hook;
  /** Where the policy has it. */
  field: string;
  args: Argument[];
  isAtReturn: boolean;
  result?: Omit<Argument, "index">;
  /** The first whose filters all pass decides. */
  selectors: Selector[];
  /** A kernel that lacks the function is no fault. */
  isOptional?: boolean;
  message?: string;
  tags?: string[];
}

interface Selector {
  filters: Filter[];
  actions: Actions;
}

export interface Actions {
  posts: boolean;
  kills: boolean;
  /** The error that the hook returns instead, as a positive number. */
  error?: number;
  rateLimit?: { ms: number; scope: "thread" | "process" | "global" };
}

/** A number is an argument's position in its rule. */
export type Subject =
  number | "binary" | "result" | "pid" | "namespace pid" | "Effective" | "Inheritable" | "Permitted" | NamespaceKind;

export type EndpointField =
  "source" | "destination" | "sourcePort" | "destinationPort" | "family" | "protocol" | "state";

/** The first bits of a field. */
export interface Range {
  bytes: Uint8Array;
  bits: number;
}

export type Test =
  /** A node adds the numbers of `calls`, and with `orHost` that of the host's namespace. */
  | { is: "in" | "descended from"; numbers: bigint[]; calls?: string[]; orHost?: boolean }
  | { is: "masked by" | "above" | "below"; operand: bigint }
  | { is: "equal" | "prefix" | "postfix"; texts: string[] }
  | { is: "field"; field: EndpointField; ranges: Range[] };

export interface Filter {
  subject: Subject;
  test: Test;
  isNegated: boolean;
}

export function wouldEnforce({ rules, isMonitoring }: Pick<Policy, "rules" | "isMonitoring">): boolean {
  return !isMonitoring && rules.some(({ selectors }) => selectors.some(({ actions }) => enforces(actions)));
}

export function enforces({ kills, error }: Actions): boolean {
  return kills || error !== undefined;
}
