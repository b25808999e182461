import type { AdvisoryMatch } from "../../rules/advisories/match.ts";
import type { BuildAnswer } from "../../rules/inventory/query.ts";
import { truncateList } from "../../rules/text/printable.ts";
import type { Build, BuildModule } from "../../schemas/images/build.ts";

export function nameOfBuild(build: Build | undefined): string {
  if (!build || build.kind === "packed") return build ? "(packed)" : "(not received)";
  return build.module?.path ?? build.program ?? "(unnamed)";
}

export function describeModule({ path, version, replaces }: BuildModule): string {
  return `${path} ${version ?? "(version unknown)"}${replaces ? `, in place of ${replaces}` : ""}`;
}

/** The lines that go under a build. */
export function describeAnswer({ modules, advisories, doubt }: BuildAnswer): string[] {
  return [
    ...modules.map((module) => `has ${describeModule(module)}`),
    ...advisories.flatMap(describeMatch),
    ...(doubt ? [`unknown: ${doubt}`] : []),
  ];
}

function describeMatch({ id, status, module: path, version, fixed, summary, found, reason }: AdvisoryMatch): string[] {
  const standing = status === "notice" && reason !== status ? `notice (${reason})` : status;
  return [
    `${id}: ${standing}, ${describeModule({ path, version })}${fixed ? `, fixed in ${fixed}` : ""}${summary ? `: ${summary}` : ""}`,
    ...(found.length > 0 ? [`  has ${truncateList(found, 3).join(", ")}`] : []),
    ...(reason && status !== "notice" ? [`  ${reason}`] : []),
  ];
}

/** A build in JSON, with every field present. */
export function buildAsJson(build: Build | undefined) {
  return {
    kind: build?.kind ?? null,
    goVersion: build?.goVersion ?? null,
    program: build?.program ?? null,
    module: build?.module?.path ?? null,
    moduleVersion: build?.module?.version ?? null,
    dependencies: build?.dependencies ?? [],
    incomplete: !build || (build.incomplete ?? false),
    settings: build?.settings ?? {},
  };
}

export function answerAsJson({ answer, modules, advisories, doubt }: BuildAnswer) {
  return { answer, matches: modules, advisories, doubt };
}
