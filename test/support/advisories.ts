import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { GoSymbols } from "../../rules/binaries/go-symbols.ts";

export function advisoryFor(name: string, events: object[], more = {}, ecosystem = "Go") {
  return {
    id: "A-1",
    summary: "A fault",
    affected: [{ package: { ecosystem, name }, ranges: [{ type: "SEMVER", events }], ...more }],
  };
}

/** One that affects every version, in these packages: each a path, and then any symbols. */
export function advisoryIn(id: string, module: string, ...packages: string[][]) {
  const imports = packages.map(([path, ...symbols]) => ({ path, symbols }));
  return { ...advisoryFor(module, [{ introduced: "0" }], { ecosystem_specific: { imports } }), id };
}

/** From names as Go's linker writes them. */
export function functionsNamed(names: string[]) {
  const symbols = new GoSymbols();
  for (const name of names) symbols.addFunction(name);
  return symbols.set.finish();
}

export function goBuild(module: string, dependencies: Record<string, string | null> = {}, more = {}) {
  const listed = Object.entries(dependencies).map(([path, version]) => ({ path, version }));
  return {
    kind: "go",
    goVersion: "go1.22.0",
    module: { path: module, version: "v1.0.0" },
    dependencies: listed,
    settings: {},
    ...more,
  };
}

/** By the format's own schema. */
export function cycloneDxErrors(document: unknown) {
  const schema = (name) =>
    JSON.parse(
      readFileSync(`node_modules/@cyclonedx/cyclonedx-library/res/schema/${name}.SNAPSHOT.schema.json`, "utf8"),
    );
  const ajv = new Ajv({ strict: false, validateFormats: false });
  for (const name of ["spdx", "jsf-0.82"])
    ajv.addSchema(schema(name), `http://cyclonedx.org/schema/${name}.SNAPSHOT.schema.json`);
  ajv.validate(schema("bom-1.6"), document);
  return ajv.errors;
}
