import "../process/short-run.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { readUploads } from "../allowlists/proposed.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, readRootKey, withConnection } from "../fleet/connect.ts";
import { placeUploads, previewUploads } from "../fleet/preview.ts";
import { describePreview, notePlacements } from "../fleet/preview-text.ts";
import { FleetReader } from "../fleet/reader.ts";
import { refuseUnlessAbleToSign } from "../fleet/signing.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface CheckFleetOptions extends FleetOptions {
  allowlist?: string[];
  as?: string[];
  clusterName?: string[];
  timeout?: number;
  output: OutputFormat | "sarif";
}

const defaultTimeoutMs = 5000;

export async function checkFleet(manifests: string[], options: CheckFleetOptions): Promise<ExitStatus> {
  refuseMisuse(manifests, options);
  const config = onlyClusters(await readFleetConfig(options), options.clusterName);
  if (config.clusters.length === 0) throw new HallpassError("usage", "The configuration has no cluster to ask.");
  refuseUnlessAbleToSign(config, "--fleet");
  const uploads = await readUploads(options.allowlist ?? [], options.as ?? [], config);
  const root = await readRootKey(config);

  return withConnection(config.nats, async (connection) => {
    const fleet = new FleetReader(connection, config, root);
    const placements = await placeUploads(uploads, fleet);
    notePlacements(uploads, placements);
    const clusters = await previewUploads(placements, fleet, options.timeout ?? defaultTimeoutMs);
    const safe = clusters.every(({ outcome }) => outcome === "safe" || outcome === "unaffected");
    const files = uploads.map((upload) => ({
      file: upload.path,
      replaces: placements.filter(({ file, isNew }) => !isNew && file === upload).map(fileId),
    }));
    if (options.output === "json") printJson({ safe, files, clusters });
    else print(describePreview(clusters).join("\n"));
    return safe ? exitStatus.success : exitStatus.refused;
  });
}

function refuseMisuse(manifests: string[], { allowlist, as, output }: CheckFleetOptions): void {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (manifests.length > 0) throw refuse("--fleet judges the clusters' own workloads. Give it no manifest.");
  if (!allowlist) throw refuse("--fleet previews a change. Give the new files with --allowlist PATH.");
  if (as && as.length !== allowlist.length) throw refuse("Give one --as for each --allowlist, in the same order.");
  if (output === "sarif") throw refuse("--fleet prints text or JSON.");
}
