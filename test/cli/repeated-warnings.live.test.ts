import { afterAll, expect, test } from "vitest";
import { hallpass } from "../support/command.ts";
import { allowlist, digest, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

const fifty = (make) => Array.from({ length: 50 }, (_, at) => make(at));
const limited = { annotations: { "hallpass.io/namespaces": "tools" }, exemptions: ["autogke-disallow-hostnamespaces"] };
const run = (...args) => hallpass(args, { cwd: scratch.root });
const linesWith = ({ stderr }, words) => stderr.split("\n").filter((it) => it.includes(words));
const once = [expect.stringContaining("(and 49 more like it: ")];

test.each([
  [
    "digest was not checked",
    {
      containerImageDigests: [
        { containerName: "main", imageDigests: fifty((at) => digest("a").slice(0, -2) + (at + 10)) },
      ],
    },
  ],
  ["another host", { criteria: { containers: fifty((at) => ({ name: `c${at}`, image: `^a.b.net/team/c${at}$` })) } }],
  ["compared literally", { entry: { env: fifty((at) => ({ name: `^V${at}_.*` })) } }],
])("verify says %j once, and JSON has every line", async (words, parts) => {
  scratch.write("one.yaml", yaml(allowlist({ ...limited, ...parts })));
  expect(linesWith(await run("verify", "one.yaml"), words)).toEqual(once);
  const [{ warnings }] = (await run("verify", "one.yaml", "-o", "json")).json();
  expect(warnings.map((it) => it.match(/line \d+/g).length)).toEqual([49]);
});

test("verify says once what many files share, and JSON says it of each", async () => {
  fifty((at) => scratch.write(`many/${at}.yaml`, yaml(allowlist({ ...limited, annotations: {}, name: `a${at}` }))));
  expect(linesWith(await run("verify", "many"), "any namespace")).toEqual(once);
  expect((await run("verify", "many", "-o", "json")).json().map(({ warnings }) => warnings.length)).toEqual(
    fifty(() => 1),
  );
});

test("check says once what many workloads or files share, and JSON says it of each workload", async () => {
  scratch.write("pods.yaml", yaml(...fifty((at) => pod({ metadata: { name: `p${at}` } }))));
  const document = yaml(allowlist({ ...limited, criteria: { hostIPC: true } }));
  for (const name of ["first", ...fifty((at) => `z${at}`)]) scratch.write(`copies/${name}.yaml`, document);
  const args = ["check", "pods.yaml", "--allowlist", "copies"];
  const result = await run(...args);
  expect([linesWith(result, "GKE would refuse"), linesWith(result, "is ignored")]).toEqual([once, once]);
  expect((await run(...args, "-o", "json")).json().map(({ warnings }) => warnings.length)).toEqual(fifty(() => 1));
});

test("generate says once what many workloads share", async () => {
  const podAt = (at) => pod({ metadata: { name: `p${at}`, namespace: undefined }, container: { image: `a/b${at}:1` } });
  scratch.write("unplaced.yaml", yaml(...fifty(podAt)));
  const result = await run("generate", "unplaced.yaml", "--strict");
  expect([linesWith(result, "any namespace"), linesWith(result, "gives no digest")]).toEqual([once, once]);
});

test("cdi apply says once what is wrong with many files of a folder", async () => {
  fifty((at) => scratch.write(`specs/${at}.yaml`, ""));
  scratch.write("config.json", "{}");
  const result = await run("cdi", "apply", "config.json", "--spec", "specs", "--device", "example.com/gpu=0");
  expect(linesWith(result, "the file is empty")).toEqual(once);
});
