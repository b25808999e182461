import type { Build, BuildModule } from "../../schemas/images/build.ts";
import type { Advisories } from "../advisories/advisories.ts";
import { type AdvisoryMatch, ecosystems, matchAdvisories } from "../advisories/match.ts";
import type { Program } from "../binaries/function-set.ts";
import { isUntagged, modulesOf, orderable, semver, stdlib } from "../binaries/versions.ts";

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
export function queryBuild(program: Program | undefined, query: BuildQuery): BuildAnswer {
  if (!program) return { answer: "unknown", modules: [], advisories: [], doubt: "its build has not been received yet" };
  const [{ build }, { module, below, advisories }] = [program, query];
  const doubt = doubtAbout(build, query);
  function isBelow(it: BuildModule): boolean | undefined {
    const known = it.path === module ? orderable(it.version) : undefined;
    if (below === undefined) return true;
    return known === undefined || (it === build.module && isUntagged(known))
      ? undefined
      : semver.compare(known, below) < 0;
  }
  const modules = module
    ? modulesOf(build).filter((it) => [it.path, it.replaces].includes(module) && isBelow(it) !== false)
    : [];
  const matches = (advisories ? matchAdvisories(program, advisories) : []).filter(
    (it) => !module || modules.some(({ path, replaces }) => [path, replaces].includes(it.module)),
  );
  const mayHave = module ? modules.length > 0 : matches.some(({ status }) => status === "uncertain");
  const has = module ? modules.some(isBelow) : !advisories || matches.some(({ status }) => status === "affected");
  return { answer: has ? "yes" : mayHave || doubt ? "unknown" : "no", modules, advisories: matches, doubt };
}

/** Whether any of an answer is unknown, even beside what is certain. */
export function isOpen({ answer, advisories, doubt }: BuildAnswer): boolean {
  return answer === "unknown" || doubt !== null || advisories.some(({ status }) => status === "uncertain");
}

function doubtAbout({ kind, incomplete }: Build, { module, advisories }: BuildQuery): string | null {
  if (kind === "packed") return "it is packed, which hides its modules";
  if (incomplete && module !== stdlib) return "it does not list all of its modules";
  return advisories?.covers(ecosystems[kind]) === false ? `none of the advisories is for ${ecosystems[kind]}` : null;
}
