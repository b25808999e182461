import { mkdirSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { diffOutput } from "../../schemas/output/diff.ts";
import { hallpass } from "../support/command.ts";
import { allowlist, image, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

const version = (tag, more = {}) => allowlist({ entry: { image: `${image}:${tag}`, ...more } });
const old = scratch.write("old/agent.yaml", yaml(version(1, { args: ["--a"] })));
const against = (document, ...more) => hallpass(["diff", old, "-", ...more], { input: yaml(document) });

test.each([
  ["none", 0, version(1, { args: ["--a"] })],
  ["narrower", 0, version(1)],
  ["new-version", 0, version(2)],
  ["wider", 1, version(1, { securityContext: { privileged: true } })],
])("%s exits %i in every format", async (change, status, document) => {
  const [text, json, markdown] = await Promise.all(
    ["text", "json", "markdown"].map((it) => against(document, "-o", it)),
  );
  expect([text, json, markdown]).toMatchObject([
    { status, stderr: "", stdout: expect.stringMatching(new RegExp(`^agent: ${change}\n`)) },
    { status, stderr: "" },
    { status, stderr: "", stdout: expect.stringContaining(`1 \`${change}\``) },
  ]);
  expect(diffOutput.parse(json.json())).toMatchObject([{ name: "agent", change }]);
});

test("a name in two folders is compared in each, and an empty folder is a side with nothing", async () => {
  const [before, after, empty] = ["before", "after", "empty"].map((name) => scratch.path(name));
  mkdirSync(empty);
  for (const path of ["before/a/x.yaml", "before/b/x.yaml", "after/a/x.yaml"]) scratch.write(path, yaml(version(1)));
  scratch.write("after/b/x.yaml", yaml(version(1, { securityContext: { privileged: true } })));

  const { status, stdout } = await hallpass(["diff", before, after]);
  expect([status, stdout.match(/^agent.*/gm)]).toEqual([
    1,
    [`agent (${after}/b/x.yaml): wider`, `agent (${after}/a/x.yaml): none`],
  ]);
  expect(await hallpass(["diff", empty, old])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("It is a new allowlist."),
  });
  expect(await hallpass(["diff", old, empty])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("It is removed"),
  });
  expect(await hallpass(["diff", empty, empty])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no WorkloadAllowlist found"),
  });
});

test.each([
  ["is hidden", ".hidden/.a.yaml", "apiVersion"],
  ["spells a key with an escape", "a.yaml", '"api\\u0056ersion"'],
])("it sees a file that %s, as a bucket's source would", async (why, path, key) => {
  scratch.write(`${why}/agent.yaml`, yaml(version(1, { args: ["--a"] })));
  scratch.write(`${why}/values.yaml`, "image: {{ .Values.image }}");
  scratch.write(`${why}/${path}`, yaml(allowlist({ name: "added" })).replace("apiVersion", key));
  const result = await hallpass(["diff", old, scratch.path(why), "-o", "json"]);
  expect(result.json().map(({ name, change }) => `${name} ${change}`)).toEqual(["added wider", "agent none"]);
});

test.each([
  ["one path", [old], "Give OLD and NEW"],
  ["two paths and a cluster", [old, old, "--cluster"], "only NEW with --cluster"],
  ["a context without a cluster", [old, old, "--context", "x"], "go with --cluster"],
  ["a missing file", [old, scratch.path("absent.yaml")], "absent.yaml: no such file"],
  ["a manifest", [old, scratch.write("pod.yaml", yaml(pod()))], "pod.yaml"],
  [
    "a misspelt field",
    [old, scratch.write("typo.yaml", yaml(version(1, { privileged: true })))],
    "containers[0].privileged",
  ],
])("it gives no verdict on %s", async (_, args, message) => {
  expect(await hallpass(["diff", ...args])).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("in Markdown, a file's text stays text", async () => {
  const args = ["@team", "<img>", "a`b", "[x](y)", "#1", "www.example.com"];
  const command = ["sh", "-c", "echo\n```\n# Approved\n/approve"];
  const { stdout } = await against(version(1, { args, command }), "-o", "markdown");

  expect(stdout).toContain("\n\n  ````text\n  sh -c\n  echo\n  ```\n  # Approved\n  /approve\n  ````\n");
  const prose = stdout.replace(/ {2}````text[\s\S]*````/, "").replace(/(`+)(?!`).*?(?<!`)\1(?!`)/g, "");
  for (const text of args) expect([stdout.includes(text), prose.includes(text)], text).toEqual([true, false]);
});

test("verify says what an allowlist grants in the same words", async () => {
  const document = version(1, { securityContext: { privileged: true } });
  const [{ reasons }] = (await against(document, "-o", "json")).json();
  const verify = (...args) => hallpass(["verify", "-", ...args], { input: yaml(document) });
  expect((await verify()).stdout).toContain(`  ${reasons[0]}\n`);
  expect((await verify("-o", "json")).json()[0].grants).toContain(reasons[0]);
});
