import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { codeBlock, inlineCode } from "../../rules/text/markdown.ts";
import { truncateList } from "../../rules/text/printable.ts";
import { messageOf } from "../../schemas/errors.ts";
import { hallpass, renderChart } from "./commands.ts";
import type { Forge } from "./forges/forge.ts";
import { checkedOutCommit, fetchIfMissing } from "./git/commits.ts";
import { type ExportedDocument, exportDocuments } from "./git/documents.ts";
import { refuseIgnoredLinks, refuseOutsideLinks } from "./links.ts";
import { changedOtherFiles } from "./other-files.ts";
import type { Finding } from "./report.ts";
import { readSettings, type Settings } from "./settings.ts";

/** The checked-out commit's allowlists, exported to `scratch/new`. */
interface Proposed {
  head: string;
  scratch: string;
  documents: ExportedDocument[];
}

/** It never throws: what keeps a step from its verdict is a finding too, and the other steps still run. */
export async function review(forge: Forge, env: NodeJS.ProcessEnv): Promise<Finding[]> {
  const scratch = mkdtempSync(join(tmpdir(), "hallpass-"));
  try {
    const settings = readSettings(env);
    const { allowlists, chart, manifests } = settings;
    const head = checkedOutCommit();
    const proposed = { head, scratch, documents: exportDocuments(head, allowlists, join(scratch, "new")) };
    refuseIgnoredLinks(proposed.documents, allowlists);

    const findings = [
      await compare(forge, proposed, settings).catch(trouble("The allowlists could not be compared.")),
    ].flat();
    if (chart)
      findings.push(await checkChart(chart, proposed, settings).catch(trouble("The chart could not be checked.")));
    if (manifests.length > 0)
      findings.push(await checkManifests(proposed, settings).catch(trouble("The manifests could not be checked.")));
    if (!chart && manifests.length === 0)
      findings.push({ status: 0, summary: "No workload was checked, since the job names no chart or manifests." });
    return findings;
  } catch (error) {
    return [trouble("The check could not start.")(error)];
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function code(path: string): string {
  return inlineCode(path.replace(/^\.\//, ""));
}

function trouble(summary: string): (error: unknown) => Finding {
  return (error) => ({ status: 2, summary, details: `### ${summary.slice(0, -1)}\n\n${codeBlock(messageOf(error))}` });
}

async function compare(
  forge: Forge,
  { head, scratch, documents }: Proposed,
  { allowlists, allowWider }: Settings,
): Promise<Finding[]> {
  const base = forge.baseOf(head);
  fetchIfMissing(base);
  const before = exportDocuments(base, allowlists, join(scratch, "old"));
  const sides = ["old", "new"].map((side) => join(side, allowlists));
  const { isNegative, stdout } = await hallpass(["diff", ...sides, "--by-path", "--output=markdown"], { cwd: scratch });

  const subject = `From ${base.slice(0, 12)} to ${head.slice(0, 12)}, ${code(allowlists)}`;
  const consequence = allowWider ? "This run allows that." : "That needs a review.";
  const verdict: Finding = {
    status: isNegative && !allowWider ? 1 : 0,
    summary: isNegative ? `${subject} is wider. ${consequence}` : `${subject} is no wider.`,
    details: stdout.trim(),
  };
  const others = truncateList(
    changedOtherFiles(before, documents).map((name) => code(posix.join(allowlists, name))),
    20,
  );
  const summary = `Documents that are not allowlists are not compared, so read these files yourself: ${others.join(", ")}.`;
  return others.length > 0 ? [verdict, { status: 0, summary }] : [verdict];
}

async function checkChart(chart: string, proposed: Proposed, settings: Settings): Promise<Finding> {
  const subject = [chart, ...settings.values].map(code).join(" with ");
  return check(subject, { paths: ["-"], input: await renderChart(chart, settings) }, proposed, settings);
}

async function checkManifests(proposed: Proposed, settings: Settings): Promise<Finding> {
  for (const path of settings.manifests) refuseOutsideLinks(path);
  return check(settings.manifests.map(code).join(", "), { paths: settings.manifests }, proposed, settings);
}

async function check(
  subject: string,
  { paths, input }: { paths: string[]; input?: string },
  { scratch, documents }: Proposed,
  { allowlists, namespace, profile }: Settings,
): Promise<Finding> {
  const root = join(scratch, "new");
  // `check` refuses a folder with no allowlist, but a change may remove the last one.
  const options = Object.entries({ allowlist: documents.length > 0 && join(root, allowlists), namespace, profile });
  const args = ["check", ...paths, ...options.flatMap(([name, value]) => (value ? `--${name}=${value}` : []))];
  const { isNegative, stdout, stderr } = await hallpass(args, { input });
  return {
    status: isNegative ? 1 : 0,
    summary: isNegative ? `A workload in ${subject} is refused.` : `Every workload in ${subject} is admitted.`,
    details: `### Workloads in ${subject}\n\n${codeBlock((stdout + stderr).replaceAll(`${root}/`, ""))}`,
  };
}
