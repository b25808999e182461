import { expect, test } from "vitest";
import { reportOf } from "../../../infra/ci/report.ts";
import { readSettings } from "../../../infra/ci/settings.ts";
import { codeBlock, inlineCode, truncateMarkdown } from "../../../rules/text/markdown.ts";

test("a cut at any length is within it, between lines, and outside a fence", () => {
  const text = ["- `@a` é", codeBlock("```\n````text\néé"), "- `@b`", codeBlock("x".repeat(40)), "the end"].join("\n");
  const lines = text.split("\n");

  for (let maxBytes = 4; maxBytes < Buffer.byteLength(text); maxBytes++) {
    const cut = truncateMarkdown(text, maxBytes, "\ncut");
    const kept = cut.split("\n").slice(0, -1).filter(Boolean);
    expect(Buffer.byteLength(cut)).toBeLessThanOrEqual(maxBytes);
    expect(lines).toEqual(expect.arrayContaining(kept));
    if (kept.includes("  `````text")) expect(kept).toContain("  `````");
    if (kept.includes("  ```text")) expect(kept.at(-1)).toBe("  ```");
  }
  expect(truncateMarkdown(text, Buffer.byteLength(text), "\ncut")).toBe(text);
});

test("a path cannot end its code span", () => {
  expect(inlineCode("./a`@b\n/close")).toBe("`` ./a`@b\\n/close ``");
});

test("long parts share the room that a short one leaves", () => {
  const findings = ["a\n".repeat(1000), "b\n".repeat(1000), "short"].map((details) => ({
    status: 1,
    summary: "s",
    details,
  }));

  const report = reportOf(findings, 1000);

  expect(report.length).toBeLessThanOrEqual(1000);
  expect(["a", "b"].map((it) => report.split(`${it}\n`).length > 180)).toEqual([true, true]);
  expect(report).toMatch(/short$/);
});

test.for([
  ["ALLOWLISTS", " ", "name a path"],
  ["ALLOWLISTS", "/etc", "inside the repository"],
  ["ALLOWLISTS", "a/../..", "inside the repository"],
  ["ALLOWLISTS", "a\nb", "one path"],
  ["MANIFESTS", "a\n../b", "inside the repository"],
  ["VALUES", "a.yaml", "name the chart"],
  ["RELEASE", "a", "name the chart"],
  ["DEPENDENCIES", "true", "name the chart"],
  ["NAMESPACE", "A B", "HALLPASS_NAMESPACE"],
  ["PROFILE", "lax", "restricted"],
])("the setting %s refuses %j", ([name, value, words]) => {
  expect(() => readSettings({ HALLPASS_ALLOWLISTS: "a", [`HALLPASS_${name}`]: value })).toThrow(words);
});

test("by default, nothing wider passes and nothing is downloaded", () => {
  expect(readSettings({ HALLPASS_ALLOWLISTS: "a/" })).toMatchObject({
    allowlists: "./a",
    allowWider: false,
    dependencies: false,
  });
});
