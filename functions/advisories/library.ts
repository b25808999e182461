import { Advisories } from "../../rules/advisories/advisories.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { advisoryFilesOf } from "../../schemas/config/advisories-config.ts";
import type { AdvisoryLibrary } from "../runtime/advisories.ts";
import type { Clients } from "../runtime/function.ts";
import { stateReader } from "../runtime/records.ts";
import { bucketPlace } from "./bucket-place.ts";
import { advisoriesInCopies, readCopies } from "./copy.ts";
import { type AdvisoryIndex, readPlace } from "./files.ts";

/** All the advisories that a configuration names: its files, and the pipeline's copy of OSV's export. */
export async function openLibrary(
  clients: Pick<Clients, "config" | "state" | "keys" | "now">,
): Promise<AdvisoryLibrary> {
  const files = advisoryFilesOf(clients.config.advisories);
  const place = files && (await bucketPlace(files));
  const index: AdvisoryIndex = new Map();
  let last: { content: string; advisories: Advisories } | undefined;
  return {
    async look() {
      const inFiles = place ? await readPlace(place, index) : [];
      const copies = await readCopies(clients.config, stateReader(clients), clients.now);
      const versions = [...index].map(([path, { version }]) => `${version} ${path}`).sort();
      const content = sha256(JSON.stringify([versions, copies.map(({ parts }) => parts)]));
      if (content !== last?.content)
        last = {
          content,
          advisories: new Advisories([...inFiles, ...advisoriesInCopies(copies)]),
        };
      const gaps = copies.flatMap(({ staleness }) => staleness ?? []);
      return { advisories: last.advisories, gaps, stamp: sha256(JSON.stringify([content, gaps])) };
    },
  };
}
