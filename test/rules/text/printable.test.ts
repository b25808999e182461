import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { printable } from "../../../rules/text/printable.ts";
import { shellWord } from "../../../rules/text/shell.ts";

test("control characters are shown, and not obeyed", () => {
  expect(printable("a\u001b[2J\nb\u009b\u202eé")).toBe("a\\u001b[2J\\nb\\u009b\\u202eé");
});

test("long text is cut, even in the middle of a character", () => {
  expect(printable("a😀", 2)).toBe("a\\ud83d…");
});

test.each(["plain.yaml", "my file.yaml", "it's $(echo x) `echo y`; *.yaml"])(
  "a shell reads %s back as one word",
  (name) => {
    expect(execFileSync("/bin/sh", ["-c", `printf '[%s]' ${shellWord(name)}`], { encoding: "utf8" })).toBe(`[${name}]`);
  },
);

test("a file's name cannot become an option", () => {
  expect([shellWord("--strict"), shellWord("-")]).toEqual(["./--strict", "-"]);
});
