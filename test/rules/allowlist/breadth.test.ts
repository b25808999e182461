import { expect, test } from "vitest";
import { lintAllowlist } from "../../../rules/allowlist/lint.ts";
import { allowlist, compiled, now } from "../../support/objects.ts";

const annotated = (key) => (text) => ({ annotations: { [`hallpass.io/${key}`]: text } });
const places = {
  "any namespace": annotated("namespaces"),
  "anyone who can": annotated("requesters"),
  "any vendor": annotated("devices"),
  "any argument": (text) => ({ entry: { args: [text] } }),
  "any text in a command": (text) => ({ entry: { command: [text] } }),
  "any folder": (path) => ({ criteria: { volumes: [{ name: "v", hostPath: { path } }] } }),
};

test.each([
  ["any namespace", "^[a-z-]+$", true],
  ["any namespace", "tools, ^[^q]{5,63}$", true],
  ["any namespace", "^team-.*$", false],
  ["any namespace", "qzx, wv-7", false],
  ["anyone who can", "*", true],
  ["anyone who can", "^system:auth.*$", true],
  ["anyone who can", "^system:serviceaccount:[a-z-]{4,}:.+$", true],
  ["anyone who can", "^system:serviceaccount:tools:.+$", false],
  ["anyone who can", "^.+@example\\.com$", false],
  ["any vendor", "^.*/gpu=.*$", true],
  ["any vendor", "^example\\.com/.*$", false],
  ["any argument", "^\\S+$", true],
  ["any argument", "^[^;]{1,200}$", true],
  ["any argument", "^--level=.*$", false],
  ["any argument", "^[a-z]+$", false],
  ["any text in a command", "^run [^#]*$", true],
  ["any text in a command", "^run [\\s\\S]+ now$", true],
  ["any text in a command", "^run backup.sh$", false],
  ["any folder", "^/[a-p]+$", true],
  ["any folder", "^(/\\w+){3}$", true],
  ["any folder", "^/var/lib/agent/.*$", false],
])("%s, by %s: %s", (words, text, isWarned) => {
  const { annotations, ...parts } = places[words](text);
  const own = { "hallpass.io/namespaces": "tools", "hallpass.io/patterns": "true", ...annotations };
  const warnings = lintAllowlist(compiled(allowlist({ ...parts, annotations: own })), now);
  expect(warnings.some(({ message }) => message.includes(words))).toBe(isWarned);
});
