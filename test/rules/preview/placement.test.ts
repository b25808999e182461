import { expect, test } from "vitest";
import { placementsOf } from "../../../rules/preview/placement.ts";
import { entry } from "../../support/signing.ts";

const catalog = [
  entry({ path: "canary/a.yaml", names: ["a", "helper"] }),
  entry({ path: "production/a.yaml", names: ["a"] }),
  entry({ path: "gone.yaml" }),
];
const file = (path, names, at = undefined) => ({ path, names, at: at && { source: "main", path: at } });

test.each([
  ["a name that nothing has", [file("x", ["new"])], []],
  ["a name in two groups' folders", [file("x", ["a"])], ["canary/a.yaml < x - helper", "production/a.yaml < x"]],
  ["a stated path", [file("x", ["new"], "production/a.yaml")], ["production/a.yaml < x - a"]],
  ["a stated path that has no file", [file("x", ["a"], "gone.yaml")], ["gone.yaml < x, new"]],
  [
    "a file that is split",
    [file("x", ["a"]), file("y", ["helper"])],
    ["canary/a.yaml < x - helper", "production/a.yaml < x"],
  ],
  [
    "a copy of the bucket",
    [file("copy/canary/a.yaml", ["a", "helper"]), file("copy/production/a.yaml", ["a"])],
    ["canary/a.yaml < copy/canary/a.yaml", "production/a.yaml < copy/production/a.yaml"],
  ],
])("%s", (_, files, expected) => {
  const described = placementsOf(files, catalog).map(
    ({ path, file, drops, isNew }) => `${path} < ${file.path}${drops.map((it) => ` - ${it}`)}${isNew ? ", new" : ""}`,
  );
  expect(described).toEqual(expected);
});
