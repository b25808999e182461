import { relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import manifest from "../../package.json" with { type: "json" };
import { unique } from "../../rules/text/order.ts";

export interface SarifResult {
  rule: string;
  level: "error" | "warning";
  text: string;
  /** The workload, for one that is in no file. */
  subject: string;
  path: string | undefined;
  line: number | undefined;
}

/** SARIF 2.1.0, which code hosts show beside the lines of a pull request. */
export function sarifOf(results: SarifResult[]): object {
  const rules = unique(results.map(({ rule }) => rule));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "hallpass", version: manifest.version, rules: rules.map((id) => ({ id })) } },
        results: results.map(({ rule, level, text, subject, path, line }) => ({
          ruleId: rule,
          ruleIndex: rules.indexOf(rule),
          level,
          // Square brackets would make a link.
          message: { text: text.replace(/[\\[\]]/g, "\\$&") },
          locations: [
            {
              physicalLocation: path && { artifactLocation: { uri: uriOf(path) }, region: line && { startLine: line } },
              logicalLocations: [{ fullyQualifiedName: subject, kind: "resource" }],
            },
          ],
        })),
      },
    ],
  };
}

/** A code host finds a file by its path from the checkout's root, where CI jobs run. */
function uriOf(path: string): string {
  if (path === "-") return "stdin";
  const parts = relative(".", path).split(sep);
  return parts[0] === ".." ? pathToFileURL(path).href : parts.map(encodeURIComponent).join("/");
}
