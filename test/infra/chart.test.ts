import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generatedFiles } from "../../infra/chart/source/generated.ts";
import { documentsIn } from "../support/objects.ts";

const read = (path) => readFileSync(`infra/chart/${path}`, "utf8");

test.each(Object.entries(generatedFiles()))("the chart's %s follows the code", (path, text) => {
  expect(read(path), "Run: npx tsx infra/chart/source/write.ts").toBe(text);
});

test("the chart has the package's version", () => {
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  expect(documentsIn(read("Chart.yaml"))[0]).toMatchObject({ version, appVersion: version });
});

test("every value is documented", () => {
  const { enforcement: _, ...sections } = documentsIn(read("values.yaml"))[0];
  const names = Object.entries(sections).flatMap(([section, it]) => Object.keys(it).map((key) => `${section}.${key}`));
  const table = readFileSync("docs/helm.md", "utf8").split("## Values")[1];
  expect(names.filter((name) => !table.includes(`\`${name}\``))).toEqual([]);
});
