import { realpathSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { quoted } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { FieldError } from "../../schemas/problem.ts";

/** The schema keeps buckets apart. Folders can be compared only here, where it is known what they are relative to. */
export function folderOverlaps({ sources, archive }: PipelineConfig, beside: (folder: string) => string): FieldError[] {
  const places = [
    ...sources.map(({ name, folder }, at) => ({ name, folder, path: ["sources", at, "folder"] })),
    { name: "", folder: archive.folder, path: ["archive", "folder"] },
  ].flatMap(({ folder, ...place }) => (folder ? { ...place, folder, real: join(realPath(beside(folder)), sep) } : []));
  return places.flatMap(({ path, folder, real }, at) => {
    const earlier = places.slice(0, at).find((it) => real.startsWith(it.real) || it.real.startsWith(real));
    if (!earlier) return [];
    return {
      path,
      message: `${quoted(folder)} overlaps another folder`,
      remedy: `Keep it apart from the source ${earlier.name}.`,
    };
  });
}

/** A folder may not have been made yet, and still lie below a link. */
function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}
