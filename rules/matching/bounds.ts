import type { Bound, NameList } from "../allowlist/compiled.ts";
import { repositoryOf } from "../images/repository.ts";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers, namespaceOf, serviceAccountOf, type Workload } from "../workload/workload.ts";

/** How a workload breaks the limits that the configuration puts on an allowlist's path. */
export function boundDifferences(
  workload: Workload,
  { path, namespaces, serviceAccounts, registries }: Bound,
): string[] {
  const outside = (field: string, value: string, list: NameList | undefined, tested = value) =>
    !list || list.test(tested)
      ? []
      : [
          `${field}: ${printable(value)} is outside what ${printable(path)} is bound to (${printable(list.items.join(", "))})`,
        ];
  return [
    ...outside("namespace", namespaceOf(workload), namespaces),
    ...outside("serviceAccountName", serviceAccountOf(workload), serviceAccounts),
    ...fromContainers(workload.spec, (container, list) =>
      registries
        ? outside(
            `${containerField(list, container)}.image`,
            container.image,
            registries,
            repositoryOf(container.image)?.name ?? "",
          )
        : [],
    ),
  ];
}
