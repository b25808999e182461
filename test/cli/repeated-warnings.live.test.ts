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
  ["another host", { criteria: { containers: fifty((at) => ({ name: `c${at}`, image: `^a.b.net/team${at}/c$` })) } }],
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

test("check says once how one pod differs in many like ways, and JSON names each", async () => {
  const metadata = { labels: { "cloud.google.com/matching-allowlist": "agent" } };
  const container = { env: fifty((at) => ({ name: `V${at}`, value: "1" })) };
  scratch.write("labelled.yaml", yaml(pod({ metadata, container, hostPID: false })));
  scratch.write("named.yaml", yaml(allowlist({ ...limited, criteria: { hostPID: false } })));
  const args = ["check", "labelled.yaml", "--allowlist", "named.yaml"];
  expect(linesWith(await run(...args), "GKE would refuse")).toEqual(once);
  const [{ warnings }] = (await run(...args, "-o", "json")).json();
  expect(warnings.map((it) => it.match(/V\d+/g))).toEqual([fifty((at) => `V${at}`)]);
});

test("check and verify say once what holds for many allowlists of different names", async () => {
  const annotations = { "hallpass.io/expires": new Date(Date.now() + 86_400_000).toISOString() };
  const own = (at) =>
    allowlist({ name: `a${at}`, annotations, entry: { image: `a/b${at}` }, criteria: { hostIPC: true } });
  for (const folder of ["own", "twins"]) fifty((at) => scratch.write(`${folder}/${at}.yaml`, yaml(own(at))));
  const podAt = (at) => pod({ metadata: { name: `p${at}` }, container: { image: `a/b${at}` } });
  scratch.write("owners.yaml", yaml(...fifty(podAt)));
  const checked = await run("check", "owners.yaml", "--allowlist", "own");
  expect([linesWith(checked, "GKE would refuse"), linesWith(checked, "expires")]).toEqual([once, once]);
  expect(linesWith(await run("verify", "own", "twins"), "has this name too")).toEqual(once);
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
