import type { Level } from "../../schemas/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/pipeline-config.ts";
import type { FieldPath, Flaw } from "../../schemas/problem.ts";
import { locationOf } from "../../schemas/source-config.ts";
import { Bindings } from "./bindings.ts";
import { resolvePath } from "./paths.ts";

/** The paths in a configuration that point nowhere, and its faulty patterns. A binding with either would bind nothing. */
export function pathFlaws(config: PipelineConfig): Flaw[] {
  const sources = config.sources.map(locationOf);
  const check = (text: string, path: FieldPath): Flaw[] => {
    const { fault } = resolvePath(text, sources);
    return fault ? [{ path, ...fault }] : [];
  };
  const checkAll = (texts: string[] | undefined, at: FieldPath) =>
    (texts ?? []).flatMap((text, position) => check(text, [...at, position]));
  const checkLevel = ({ approvedPaths, alwaysInstall, bindings = [] }: Level, at: FieldPath) => [
    ...checkAll(approvedPaths, [...at, "approvedPaths"]),
    ...checkAll(alwaysInstall, [...at, "alwaysInstall"]),
    ...bindings.flatMap(({ path }, position) => check(path, [...at, "bindings", position, "path"])),
    ...new Bindings(bindings, sources).flaws.map((flaw) => ({ ...flaw, path: [...at, "bindings", ...flaw.path] })),
  ];

  return [
    ...checkLevel(config, []),
    ...config.groups.flatMap((group, at) => checkLevel(group, ["groups", at])),
    ...config.clusters.flatMap((cluster, at) => checkLevel(cluster, ["clusters", at])),
    ...config.exports.flatMap(({ paths }, at) => checkAll(paths, ["exports", at, "paths"])),
  ];
}
