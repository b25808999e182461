import semver from "semver";
import type { Build, BuildModule } from "../../schemas/images/build.ts";
import type { Advisories } from "./advisories.ts";
import { type AdvisoryMatch, matchAdvisories } from "./match.ts";
import { modulesOf, orderable, stdlib } from "./versions.ts";

/** What someone asks of builds. */
export interface BuildQuery {
  module?: string;
  /** An orderable version. */
  below?: string;
  advisories?: Advisories;
}

export interface BuildAnswer {
  /** `unknown` is never to be taken for `no`. */
  answer: "yes" | "no" | "unknown";
  /** The module that was asked about, wherever the build has it or may. */
  modules: BuildModule[];
  advisories: AdvisoryMatch[];
  /** Why it may have more than is listed. */
  doubt: string | null;
}

/** A build that has not arrived is `undefined`. */
export function queryBuild(build: Build | undefined, { module, below, advisories }: BuildQuery): BuildAnswer {
  const doubt = doubtAbout(build, module);
  const isBelow = ({ path, version }: BuildModule) => {
    const known = path === module ? orderable(version) : undefined;
    return below === undefined || (known === undefined ? undefined : semver.compare(known, below) < 0);
  };
  const modules =
    build && module
      ? modulesOf(build).filter((it) => [it.path, it.replaces].includes(module) && isBelow(it) !== false)
      : [];
  const matches = (build && advisories ? matchAdvisories(build, advisories) : []).filter(
    (it) => !module || modules.some(({ path, replaces }) => [path, replaces].includes(it.module)),
  );
  const mayHave = module ? modules.length > 0 : matches.length > 0;
  const has = module ? modules.some(isBelow) : !advisories || matches.some(({ status }) => status === "affected");
  return { answer: has ? "yes" : mayHave || doubt ? "unknown" : "no", modules, advisories: matches, doubt };
}

function doubtAbout(build: Build | undefined, module: string | undefined): string | null {
  if (!build) return "its build has not been received yet";
  if (build.kind === "packed") return "it is packed, which hides its modules";
  return build.incomplete && module !== stdlib ? "it does not list all of its modules" : null;
}
