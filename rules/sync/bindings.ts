import type { FieldError } from "../../schemas/problem.ts";
import type { Binding, FileRef, Selector, SourceLocation } from "../../schemas/records/catalog.ts";
import type { Allowlist, Bound, NameList } from "../allowlist/compiled.ts";
import { withTerms } from "../allowlist/lazy.ts";
import { anyOf, Patterns } from "../allowlist/patterns.ts";
import { selectorsOf, selects } from "../catalog/paths.ts";
import { FieldErrors } from "../documents/problems.ts";
import { canonicalHost } from "../images/repository.ts";

/** The limits that the configuration puts on paths. */
export class Bindings {
  /** A faulty pattern matches nothing. Each path starts with the binding's position. */
  readonly fieldErrors: FieldError[] = [];
  readonly #bound: { selectors: Selector[]; bound: Bound }[];

  constructor(bindings: readonly Binding[], sources: readonly SourceLocation[]) {
    const patterns = new Patterns();
    this.#bound = bindings.map((binding, position) => {
      const names = (field: "namespaces" | "serviceAccounts"): NameList | undefined => {
        const items = binding[field];
        const matchers = items?.map((item, at) =>
          patterns.matcher(item, new FieldErrors([position, field, at], this.fieldErrors)),
        );
        return items && matchers && { items, ...anyOf(matchers) };
      };
      const { path, registries } = binding;
      return {
        selectors: selectorsOf([path], sources),
        bound: {
          path,
          namespaces: names("namespaces"),
          serviceAccounts: names("serviceAccounts"),
          registries: registries && placesOf(registries),
        },
      };
    });
  }

  on(file: FileRef): Bound[] {
    return this.#bound.flatMap(({ selectors, bound }) => (selectors.some((it) => selects(it, file)) ? bound : []));
  }

  /** An allowlist as it holds in this file. */
  apply(allowlist: Allowlist, file: FileRef): Allowlist {
    const bounds = this.on(file);
    return bounds.length > 0 ? withTerms(allowlist, { bounds }) : allowlist;
  }
}

function placesOf(items: readonly string[]): NameList {
  const beginnings = items.map((item) => `${item.replace(/^[^/]*/, canonicalHost)}/`);
  return { items, test: (repository) => beginnings.some((beginning) => `${repository}/`.startsWith(beginning)) };
}
