import type * as z from "zod";
import { formatField } from "../documents/problems.ts";
import { validateBriefly } from "../documents/validate.ts";
import { withoutUnset } from "../documents/values.ts";
import { describeWorkload } from "../workload/workload.ts";
import type { PolicyCheck } from "./checks.ts";
import type { Namespace, NamespaceMatch } from "./namespaces.ts";
import type { ExclusionForm } from "./removal.ts";

export type Engine = "pod-security" | "kyverno" | "gatekeeper";

/** Another engine's policy, or one rule of it, that refuses pods for their privileges. */
export interface EnginePolicy {
  checks: PolicyCheck[];
  /** Whether it would refuse pods there, were it not for exclusions. */
  appliesTo(namespace: Namespace): boolean;
}

/** What exempts namespaces from such policies. */
export interface Exclusion {
  engine: Engine;
  /** The object that has it. A label has none but its namespace. */
  object?: string;
  field: string;
  form: ExclusionForm;
  covers: NamespaceMatch;
  policies: EnginePolicy[];
  /** It exempts only some of a namespace's pods. */
  isPartial?: boolean;
  /** It turns off the whole engine. */
  isEngineWide?: boolean;
}

export interface EngineObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  [field: string]: unknown;
}

/** What has been found in the engines' objects. */
export class Findings {
  readonly exclusions: Exclusion[] = [];
  /** A line for each thing that may exempt a namespace, and cannot be understood. */
  readonly unread: string[] = [];
  /** The engines that also refuse or change objects for reasons other than privilege. */
  readonly withOtherPolicies = new Set<Engine>();
  /** The namespaces that the engines run in. */
  readonly homes = new Set(["kyverno", "gatekeeper-system"]);

  read<T>(schema: z.ZodType<T>, object: EngineObject, field = "spec"): T | undefined {
    const read = validateBriefly(schema, withoutUnset(object[field]) ?? {});
    if (!read.fieldErrors) return read.value;
    const [error] = read.fieldErrors;
    this.cannotTell(object, formatField([field, ...(error?.path ?? [])]), error?.message ?? "not valid");
    return undefined;
  }

  addOtherPolicy(engine: Engine): undefined {
    this.withOtherPolicies.add(engine);
  }

  /** For what picks pods by their labels, images, names or senders. */
  namesNoNamespace(object: EngineObject, field: string): void {
    this.cannotTell(object, field, "it names no namespace, so it may exempt pods in any");
  }

  cannotTell(object: EngineObject, field: string, why: string): void {
    this.unread.push(`${titleOf(object)} is not understood: ${field}: ${why}`);
  }
}

export function titleOf({ kind, metadata: { name, namespace } }: EngineObject): string {
  return describeWorkload({ kind, name, namespace });
}
