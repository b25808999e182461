import { resolvePath, selects } from "../../rules/catalog/paths.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { FileRef, Selector } from "../../schemas/records/catalog.ts";
import { shownPath } from "../files/read.ts";

/** A path as a synchronizer would write it, or else as the commands print it, with its source's name first. */
export function selectorsFor(text: string, { sources }: PipelineConfig): Selector[] {
  const locations = sources.map(locationOf);
  const [, name, rest = ""] = /^([^/:]+)\/(.*)$/s.exec(text) ?? [];
  const named = locations.filter((it) => it.name === name).map((it) => ({ ...it, default: true }));
  const readings = [resolvePath(text, locations), ...(named.length > 0 ? [resolvePath(rest, named)] : [])];
  const selectors = readings.flatMap((it) => (it.fault ? [] : it.selections));
  const fault = readings[0]?.fault;
  if (selectors.length === 0 && fault)
    throw new HallpassError("usage", `${shownPath(text)}: ${fault.message}. ${fault.remedy}`);
  return selectors;
}

/** Those that a path names. One that could be read both ways is refused, unless only one way finds anything. */
export function filesNamed<File extends FileRef>(text: string, files: readonly File[], config: PipelineConfig): File[] {
  const selectors = selectorsFor(text, config);
  const found = selectors
    .map((selector) => files.filter((file) => selects(selector, file)))
    .filter(({ length }) => length > 0);
  if (found.length > 1 && !text.includes("://")) {
    const example = `${selectors[0]?.source}/${text}`;
    throw new HallpassError(
      "usage",
      `${shownPath(text)} could be in two sources. Start it with gke://, or with a bucket's URL, or write ${shownPath(example)}.`,
    );
  }
  return found.flat();
}
