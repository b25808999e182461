import * as z from "zod";
import { isLoopback } from "../names.ts";
import { unitMs } from "../time.ts";
import { interval, mayBeSecret } from "./settings.ts";
import { checkPlace, place, type StorageLocation } from "./source-config.ts";

const osvExport = "https://osv-vulnerabilities.storage.googleapis.com";

/** A mirror may be asked as often as its owner likes. */
const leastMsForOsv = 15 * unitMs.m;

function isMirrorUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  const isProtected = url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
  return isProtected && url.href === url.origin + url.pathname;
}

export const advisoriesConfig = place
  .extend({
    refreshEvery: interval
      .optional()
      .describe("How often to ask for OSV's export. Without it, the pipeline downloads nothing."),
    refreshFrom: z
      .string()
      .refine(isMirrorUrl, { error: "Give an https URL, with no password or query.", ...mayBeSecret })
      .optional()
      .describe("A mirror of OSV's export, with Go/all.zip and crates.io/all.zip below it."),
  })
  .superRefine(({ refreshEvery, refreshFrom, ...location }, context) => {
    const refuse = (field: string, message: string) => context.addIssue({ code: "custom", path: [field], message });
    if (refreshEvery === undefined && refreshFrom !== undefined)
      return refuse("refreshEvery", "Add it, such as 1h, or remove refreshFrom.");
    if (refreshEvery !== undefined && refreshEvery < leastMsForOsv && refreshFrom === undefined)
      refuse("refreshEvery", "Give at least 15m, or name a mirror in refreshFrom.");
    if (refreshEvery === undefined) checkPlace(location, context, "Give either url or folder, or refreshEvery.");
    else if (Object.keys(location).length > 0) checkPlace(location, context, "Give either url or folder.");
  });
export type AdvisoriesConfig = z.infer<typeof advisoriesConfig>;

/** Where the operator's own files are, if there are any. */
export function advisoryFilesOf(config: AdvisoriesConfig = {}): StorageLocation | undefined {
  const { refreshEvery, refreshFrom, ...location } = config;
  return (location.url ?? location.folder) ? location : undefined;
}

export function exportUrl({ refreshFrom = osvExport }: AdvisoriesConfig, ecosystem: string): URL {
  return new URL(`${ecosystem}/all.zip`, refreshFrom.replace(/\/?$/, "/"));
}
