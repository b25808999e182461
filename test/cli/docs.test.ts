import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readAgentConfig, readPipelineConfig } from "../../cli/config/read.ts";
import { functions } from "../../functions/table.ts";
import { constraints } from "../../rules/constraints/profiles.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { Scratch } from "../support/scratch.ts";

const read = (page) => readFileSync(page, "utf8");
const anchorsIn = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) => title.toLowerCase().replaceAll(" ", "-"));

test("the configuration examples are valid", async () => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const examples = [...read("docs/configuration.md").matchAll(/```yaml\n(version.*?)```/gs)];
  const [pipeline, agent] = examples.map(([, text], at) => scratch.write(`${at}.yaml`, text));
  expect([(await readPipelineConfig(pipeline)).clusters[0].name, (await readAgentConfig(agent)).cluster]).toEqual([
    "prod-eu",
    "prod-eu",
  ]);
});

test("every exemption and annotation of ours is documented", () => {
  const names = [...constraints.keys(), ...Object.values(annotation).filter((name) => name.startsWith("hallpass.io/"))];
  expect(names.filter((name) => !read("docs/allowlists.md").includes(`\`${name}\``))).toEqual([]);
});

test("every function is documented", () => {
  expect(functions.filter(({ name }) => !read("docs/architecture.md").includes(`| \`${name}\``))).toEqual([]);
});

test("every metric is documented", () => {
  const sources = readdirSync("agents/cluster", { recursive: true }).filter((name) => name.endsWith(".ts"));
  const names = sources.flatMap((name) =>
    [...read(`agents/cluster/${name}`).matchAll(/metrics\.\w+\(\s*"(\w+)"/g)].map(([, it]) => it),
  );
  expect(names.sort()).toEqual(
    [...read("docs/admission.md").matchAll(/^\| `(\w+_\w+)` /gm)].map(([, it]) => it).sort(),
  );
});

test.each([
  "README.md",
  "CHANGELOG.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
])("the links in %s lead somewhere", (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(target) || (anchor && !anchorsIn(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
