import type { ScopeSettings } from "../../schemas/config/agent-config.ts";
import { observeAnnotation } from "../../schemas/kubernetes/markers.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { anyOf, type Matcher, Patterns } from "../allowlist/patterns.ts";
import { FieldErrors } from "../documents/problems.ts";

interface ScopedPod {
  namespace: string;
  /** By its own annotation, or its namespace's. */
  hasOptedOut: boolean;
  needsAllowlist: boolean;
}

/** Whoever writes the annotation wants something, and a misspelt "false" must not get them observed. */
export function optsOut(annotations: Readonly<Record<string, string>> | undefined): boolean {
  return (annotations?.[observeAnnotation] ?? "true") !== "true";
}

/** The operator's filters on what nodes may observe. */
export class ScopeFilter {
  /** With any of these, it observes nothing. */
  readonly fieldErrors: FieldError[] = [];
  readonly #settings: ScopeSettings;
  readonly #included: Matcher | undefined;
  readonly #excluded: Matcher;

  constructor(settings: ScopeSettings) {
    const patterns = new Patterns();
    const names = (field: string, items: string[]) =>
      anyOf(
        items.map((item, at) =>
          patterns.matcher(item, new FieldErrors(["gateway", "scope", field, at], this.fieldErrors)),
        ),
      );
    this.#settings = settings;
    this.#included = settings.namespaces && names("namespaces", settings.namespaces);
    this.#excluded = names("excludeNamespaces", settings.excludeNamespaces);
  }

  verdictOn({ namespace, hasOptedOut, needsAllowlist }: ScopedPod): "observed" | "excluded" | "opted out" {
    const { pods, optOut } = this.#settings;
    const isIncluded =
      (this.#included?.test(namespace) ?? true) &&
      !this.#excluded.test(namespace) &&
      (pods === "all" || needsAllowlist);
    if (!isIncluded || this.fieldErrors.length > 0) return "excluded";
    return hasOptedOut && (optOut === "all" || (optOut === "ordinary" && !needsAllowlist)) ? "opted out" : "observed";
  }
}
