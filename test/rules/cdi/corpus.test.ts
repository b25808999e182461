import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { thisHost } from "../../../clients/files/host-devices.ts";
import { applyEdits } from "../../../rules/cdi/apply.ts";
import { readSpecFile } from "../../../rules/cdi/read.ts";
import { DeviceRegistry } from "../../../rules/cdi/registry.ts";
import { writeRuntimeSpec } from "../../../rules/cdi/runtime-spec.ts";
import { minVersionFor } from "../../../rules/cdi/versions.ts";
import { checkFile, suppliedBy } from "../../../rules/upload/check-file.ts";
import { cdi } from "../../../schemas/documents/cdi.ts";
import { corpusFiles, corpusPath } from "../../support/corpus.ts";
import { describeWith } from "../../support/needs.ts";
import { now } from "../../support/objects.ts";

const casesIn = (name: string) => JSON.parse(readFileSync(corpusPath(`cdi/cases/${name}.json`), "utf8"));
const layerOf = (folder: string, files = {}) =>
  Object.entries(files).map(([name, text]) => ({
    file: `${folder}/${name}`,
    specs: readSpecFile(Buffer.from(text)).specs,
  }));

function applied(spec, edits) {
  applyEdits(spec, edits, thisHost);
  return JSON.parse(writeRuntimeSpec(spec));
}

/** The file whose edits each usable device gets. */
function sourcesIn(registry, files) {
  const sources = {};
  for (const { file, specs } of files)
    for (const { kind, devices } of specs)
      for (const { name, containerEdits } of devices) {
        try {
          if (registry.editsFor([`${kind}=${name}`]).includes(containerEdits)) sources[`${kind}=${name}`] = file;
        } catch (error) {
          expect(error.message).toContain("defined more than once");
        }
      }
  return sources;
}

describeWith(["corpus"], "the CDI project's own cases", () => {
  test("its files are valid or not, as their folders say", () => {
    const verdicts = {
      valid: true,
      vendor: true,
      "device-rules/valid": true,
      invalid: false,
      "device-rules/invalid": false,
    };
    for (const [folder, isValid] of Object.entries(verdicts))
      for (const file of corpusFiles(`cdi/${folder}`)) {
        const bytes = readFileSync(corpusPath(file));
        const { errors, documents } = checkFile(bytes, now);
        const isUploaded = errors.length === 0 && suppliedBy(documents).length > 0;
        expect([file, readSpecFile(bytes).problems.length === 0, isUploaded]).toEqual([file, isValid, isValid]);
      }
  });

  test("there are 76", () => {
    expect(["apply-edits", "directories", "inject", "minimum-version", "validate-edits"].flatMap(casesIn)).toHaveLength(
      76,
    );
  });

  test("applying edits", () => {
    for (const { name, spec, edits, result } of casesIn("apply-edits"))
      expect([name, applied(spec, [cdi().edits.parse(edits ?? {})])]).toEqual([name, result]);
  });

  test("validating edits", () => {
    for (const { name, edits, invalid } of casesIn("validate-edits"))
      expect([name, cdi().edits.safeParse(edits ?? {}).success]).toEqual([name, !invalid]);
  });

  test("the least version", () => {
    for (const { description, spec, expectedVersion } of casesIn("minimum-version"))
      expect([description, minVersionFor(spec)]).toEqual([description, expectedVersion]);
  });

  test("folders", () => {
    for (const { name, etc, run, sources = {}, errors } of casesIn("directories")) {
      const layers = [layerOf("etc", etc), layerOf("run", run)];
      const registry = new DeviceRegistry(layers);
      expect([name, sourcesIn(registry, layers.flat())]).toEqual([name, sources]);
      for (const file of Object.keys(errors ?? {}))
        expect(() => registry.editsFor(["vendor1.com/device=dev1"])).toThrow(file);
    }
  });

  test("injecting devices", () => {
    for (const { name, cdiSpecs, ociSpec, devices, result, unresolved } of casesIn("inject")) {
      const inject = () => applied(ociSpec, new DeviceRegistry([layerOf("etc", cdiSpecs.etc)]).editsFor(devices));
      if (unresolved) expect(inject).toThrow(unresolved[0]);
      else expect([name, inject()]).toEqual([name, result]);
    }
  });
});
