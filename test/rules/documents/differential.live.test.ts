import { expect, test } from "vitest";
import { readManifest } from "../../../rules/documents/read.ts";
import { effort, seeded } from "../../support/arbitrary-pods.ts";
import { unseen } from "../../support/manifests/compare.ts";
import { manifestsFrom } from "../../support/manifests/generate.ts";
import { sentFromEach } from "../../support/manifests/kubectl.ts";
import { describeWith } from "../../support/needs.ts";

const seeds = Array.from({ length: effort }, (_, round) => seeded.seed + round);

describeWith(["kubectl"], "every object that kubectl would send is read, or the file is refused", () => {
  // The shares are of files that are read, and of files that are read and from which kubectl sends something.
  test.each([
    { style: "usual", count: 500, readShare: 1, comparedShare: 0.75 },
    { style: "odd", count: 2000, readShare: 0.5, comparedShare: 0.35 },
    { style: "damaged", count: 1500, readShare: 0.3, comparedShare: 0.2 },
    { style: "jumbled", count: 3000, readShare: 0.09, comparedShare: 0.08 },
  ])("$style files", async ({ style, count, readShare, comparedShare }) => {
    for (const seed of seeds) {
      const files: Buffer[] = Array.from({ length: count }, manifestsFrom(seed)[style]);
      const readings = files.map((file) => ({ file, ...readManifest(file) }));
      const read = readings.filter(({ problem }) => !problem);

      const sent = await sentFromEach(read.map(({ file }) => file));

      const misread = read.flatMap(({ file, documents }, position) => {
        const lost = unseen(
          sent[position],
          documents.map(({ value }) => value),
        );
        return lost.length > 0 ? { file: JSON.stringify(String(file)), lost } : [];
      });
      expect(misread.slice(0, 3), `${misread.length} files are misread with the seed ${seed}`).toEqual([]);
      expect(readings.filter(({ problem }) => problem && !(problem.line && problem.remedy))).toEqual([]);
      expect(read.length).toBeGreaterThanOrEqual(readShare * count);
      expect(sent.filter((objects) => objects.length > 0).length).toBeGreaterThanOrEqual(comparedShare * count);
    }
  });
});
