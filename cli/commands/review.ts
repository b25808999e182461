import { nearest } from "../../rules/text/nearest.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { Observations } from "../../rules/use/observations.ts";
import { propose } from "../../rules/use/propose.ts";
import { grantingAllowlistsOf, observationCaveats, reviewAllowlist } from "../../rules/use/review.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { FleetReview } from "../../schemas/output/review.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, withFleet } from "../fleet/connect.ts";
import { describeProposal, describeReview, describeReviews } from "../fleet/review-text.ts";
import { type OutputFormat, print, printJson, warn } from "../output/print.ts";

interface ReviewOptions extends FleetOptions {
  output: OutputFormat;
  cluster?: string[];
  propose?: boolean;
}

export async function review(name: string | undefined, options: ReviewOptions): Promise<void> {
  if (options.propose && name === undefined) throw new HallpassError("usage", "--propose needs an allowlist's name.");
  const config = onlyClusters(await readFleetConfig(options), options.cluster);
  const records = await withFleet(config, (fleet) => fleet.readUse());
  const observations = new Observations(records);
  const all = grantingAllowlistsOf(records.entries, observations);
  const grantingAllowlists = all.filter(({ allowlist }) => (name ?? allowlist.name) === allowlist.name);
  if (name !== undefined && grantingAllowlists.length === 0) {
    const meant = nearest(
      name,
      all.map(({ allowlist }) => allowlist.name),
    );
    throw new HallpassError(
      "usage",
      `No allowlist is named ${printable(name)}. ${meant ? `Did you mean ${meant}?` : "None has been uploaded."}`,
    );
  }

  const allowlists = grantingAllowlists.map((granting) => {
    const reviewed = reviewAllowlist(granting, observations);
    return { ...reviewed, proposal: options.propose ? propose(granting, reviewed) : undefined };
  });
  const [{ uncounted }, limits] = [observations, observationCaveats];
  const result: FleetReview = { allowlists, uncounted, limits };
  if (options.output === "json") printJson(result);
  else if (name === undefined) print(describeReviews(result).join("\n"));
  else {
    const texts = allowlists.map((it) =>
      it.proposal ? describeProposal(it, it.proposal, limits) : describeReview(it, limits).join("\n"),
    );
    print(texts.join(options.propose ? "\n---\n" : "\n\n"));
  }
  if (name !== undefined && uncounted.length > 0)
    warn(`there is no current census of ${truncateList(uncounted, 10).join(", ")}, where it may have other uses`);
  if (options.propose && options.cluster) warn("the proposal knows nothing of its uses in other clusters");
}
