import { describe, expect, test } from "vitest";
import { serve } from "../../support/http.ts";
import { describeWith } from "../../support/needs.ts";
import { allowlist, yaml } from "../../support/objects.ts";
import { chart, project, widening } from "../../support/pull-request/files.ts";
import { ownName, serveForge, token } from "../../support/pull-request/forge-api.ts";
import { PullRequest } from "../../support/pull-request/repository.ts";
import { onGithub, onGitlab } from "../../support/pull-request/runners.ts";

const lines = [
  "```",
  "/approve",
  "x\r/merge",
  "@everyone",
  "::error::forged",
  "##[error]forged",
  "\u001b[0Ksection_end",
];
const script = (text) => yaml(allowlist({ entry: { command: ["sh", "-c", text] } }));

/** The lines that CommonMark would not render as a code block. It throws if one is left open. */
function outsideFences(markdown: string) {
  let fence = 0;
  const outside = markdown.split(/\r|\n/).filter((line) => {
    const [, marks = "", rest] = /^ {0,5}(`{3,})(.*)/.exec(line) ?? [];
    const wasOutside = fence === 0;
    if (wasOutside) fence = marks.length;
    else if (marks.length >= fence && !rest) fence = 0;
    return wasOutside && fence === 0;
  });
  if (fence) throw new Error("A fence is open.");
  return outside.join("\n");
}

describeWith(["helm"], "a pull request's comment", () => {
  describe.each([
    ["GitHub", onGithub],
    ["GitLab", onGitlab],
  ])("on %s", (_, run) => {
    test("is found on a later page, past copies of it and another job's", async () => {
      const pull = new PullRequest(project, {});
      const { comment } = await run(pull);
      const others = [
        { id: 1, author: "stranger", body: comment },
        { id: 2, author: undefined, body: comment },
        { id: 3, author: ownName, body: `Another workflow quotes this:\n${comment}` },
        { id: 4, author: ownName, body: (await run(pull, { inputs: chart })).comment },
      ];
      const forge = await serveForge(structuredClone([...others, { id: 5, author: ownName, body: comment }]));

      pull.push("change", widening);
      await run(pull, { forge });

      expect(forge.comments).toEqual([
        ...others,
        { id: 5, author: ownName, body: expect.stringContaining("is wider") },
      ]);
    });

    test.for([
      ["no token", "", "There is no token"],
      ["a token that cannot write", token, "was answered with 403"],
      ["a token that is no header", `${token}\nmore`, "failed"],
    ])("with %s, the verdict stands and the log has the report", async ([, given, warning]) => {
      const pull = new PullRequest(project, {});
      const job = { inputs: { token: given }, forge: await serveForge([], [403, { message: `Refused ${token}` }]) };
      expect((await run(pull, job)).status).toBe(0);

      pull.push("change", widening);
      const { status, log, comment, summary = log } = await run(pull, job);

      expect([status, comment]).toEqual([1, undefined]);
      expect(log).toMatch(new RegExp(`is wider.*warning.*was not posted.*${warning}`, "s"));
      expect(summary).toContain("is wider");
      expect(log).not.toContain(token);
    });
  });

  test("the token does not follow a redirect", async () => {
    const elsewhere = await serve(() => [200]);
    const forge = await serveForge([], [307, "", { location: elsewhere.url }]);

    const { log } = await onGitlab(new PullRequest(project, {}), { forge });

    expect([log, elsewhere.seen]).toEqual([expect.stringContaining("was not posted"), []]);
  });

  test("a file's text is no markup, mention, quick action or workflow command", async () => {
    const pull = new PullRequest(project, {
      "allowlists/agent.yaml": script(lines.join("\n")),
      "charts/agent/templates/bad.yaml": '{{ fail (.Files.Get "text") }}',
      "charts/agent/text": `\n${lines.join("\n")}`,
    });

    const { comment, log } = await onGithub(pull, { inputs: chart });

    expect(comment.match(/\/approve/g)).toHaveLength(2);
    expect(outsideFences(comment)).not.toMatch(/approve|everyone|forged/);
    expect(comment).not.toMatch(/^\/|\r/m);
    expect(log).not.toContain("\u001b");
    expect(log).toContain("##[error]forged");
    expect(log.replace(/^::stop-commands::([\w-]{36})\n.*?\n::\1::\n/s, "")).toBe("");
  });

  test("is cut to GitHub's limit, and keeps every verdict and the refusal", async () => {
    const long = (name) => Array.from({ length: 400 }, (_, at) => `echo ${name} é ${at}`).join("\n");
    const added = Array.from({ length: 30 }, (_, at) => allowlist({ name: `a${at}`, entry: { command: [long(at)] } }));
    const pull = new PullRequest(project, {
      "allowlists/more.yaml": yaml(...added),
      [chart.values]: "hostNetwork: true",
    });

    const { status, comment, log, summary } = await onGithub(pull, { inputs: chart });

    expect([status, comment.length > 50_000]).toEqual([1, true]);
    expect(outsideFences(comment)).toMatch(/is wider.*is refused.*is cut here.*### Workloads/s);
    expect(comment).toContain("needs an allowlist");
    for (const whole of [log, summary]) expect(whole.match(/é 399/g)).toHaveLength(30);
  });
});
