import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist, ContainerRule } from "../allowlist/compiled.ts";
import { homeOf } from "../allowlist/listed-digests.ts";
import { containerNameOf } from "../allowlist/second-entry.ts";
import { parseImage } from "../images/reference.ts";
import { repositoryOf } from "../images/repository.ts";
import { hasImage } from "../matching/image.ts";

/** Whether an entry was written for a container, in this version or another. */
export function isVersionOf(container: Container, rule: ContainerRule, allowlist: Allowlist): boolean {
  return (
    containerNameOf(rule.entry.name) === containerNameOf(container.name) && hasRepositoryOf(container, rule, allowlist)
  );
}

/** Whether an entry admits a container's image, or another from its repository. */
export function hasRepositoryOf(container: Container, rule: ContainerRule, allowlist: Allowlist): boolean {
  const [home, { repository, tag = "latest" }] = [homeOf(rule, allowlist), parseImage(container.image)];
  if (hasImage(container, rule) || rule.image.pattern?.test(`${repository}:${tag}`)) return true;
  return home !== undefined && home.name === repositoryOf(container.image)?.name;
}
