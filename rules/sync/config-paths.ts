import type { Level } from "../../schemas/config/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { resolvePath } from "../catalog/paths.ts";
import { Bindings } from "./bindings.ts";

/** The paths in a configuration that point nowhere, and its faulty patterns. A binding with either would bind nothing. */
export function pathFieldErrors(config: PipelineConfig): FieldError[] {
  const sources = config.sources.map(locationOf);
  const check = (text: string, path: FieldPath): FieldError[] => {
    const { fault } = resolvePath(text, sources);
    return fault ? [{ path, ...fault }] : [];
  };
  const checkAll = (texts: string[] | undefined, at: FieldPath) =>
    (texts ?? []).flatMap((text, position) => check(text, [...at, position]));
  const checkLevel = ({ approvedPaths, alwaysInstall, bindings = [] }: Level, at: FieldPath) => [
    ...checkAll(approvedPaths, [...at, "approvedPaths"]),
    ...checkAll(alwaysInstall, [...at, "alwaysInstall"]),
    ...bindings.flatMap(({ path }, position) => check(path, [...at, "bindings", position, "path"])),
    ...new Bindings(bindings, sources).fieldErrors.map((fieldError) => ({
      ...fieldError,
      path: [...at, "bindings", ...fieldError.path],
    })),
  ];

  return [
    ...checkLevel(config, []),
    ...config.groups.flatMap((group, at) => checkLevel(group, ["groups", at])),
    ...config.clusters.flatMap((cluster, at) => checkLevel(cluster, ["clusters", at])),
    ...config.exports.flatMap(({ paths }, at) => checkAll(paths, ["exports", at, "paths"])),
  ];
}
