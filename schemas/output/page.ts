import type { EventData } from "../messages/events.ts";
import type { FileRef } from "../records/catalog.ts";
import type { Finding } from "../records/findings.ts";
import type { WorkloadRef } from "../records/workload-summary.ts";
import type { AllowlistReview, GrantReview } from "./review.ts";
import type { ClusterSummary, FleetStatus } from "./status.ts";

// What `hallpass ui` tells its own page. It is no interface for other programs, which have `-o json`.

export const pageRoutes = {
  /** Server-sent events, each a whole `Overview`. */
  live: "/api/live",
  installation: "/api/installation",
  reviews: "/api/reviews",
  review: "/api/review",
  inventory: "/api/inventory",
} as const;

/** How a file stands in a cluster, as one character. A million of these make a megabyte. */
export const cellCodes = {
  installed: "i",
  pending: "p",
  stale: "s",
  failed: "f",
  removing: "r",
  absent: ".",
  loading: "?",
} as const;
export type CellState = keyof typeof cellCodes;

/** An allowlist, or a file that has none. */
export interface Row extends FileRef {
  name: string;
  /** `refused`, `revoked` and the like. */
  flag: string | null;
  notes: string[];
  /** Who approved its versions, as sentences. */
  approvals: string[];
  /** One code for each of the overview's clusters. */
  cells: string;
}

/** The same denial, however often it came. */
export interface DenialGroup
  extends Pick<EventData<"denied">, "cluster" | "workload" | "mode" | "needs" | "closest" | "differences"> {
  count: number;
  lastAt: string;
}

export interface DenialHistory {
  /** By the hour since 1970. Hours with none are left out. */
  hours: { hour: number; blocked: number; passed: number }[];
  latest: DenialGroup[];
}

export interface Overview {
  /** Whether it has read the catalog, and then whether it has read every cluster's status. */
  progress: "nothing" | "catalog" | "all";
  problems: string[];
  clusters: Pick<ClusterSummary, "name" | "group" | "state" | "problem">[];
  rows: Row[];
  /** The gravest, of `findingCount`. */
  findings: Finding[];
  findingCount: number;
  findingsApart: Finding[];
  findingGaps: FleetStatus["findingGaps"];
  denials: DenialHistory;
}

export interface ReviewLine extends Pick<AllowlistReview, "name" | "source" | "path" | "state"> {
  pods: number;
  uses: GrantReview["use"][];
}

export interface ReviewDetail extends AllowlistReview {
  /** What it grants, in plain words. */
  grants: string[];
  changes: string[];
  /** As `review --propose` prints it. */
  proposal: string;
  limits: string[];
}

export interface InventoryHit {
  cluster: string;
  workload: WorkloadRef;
  container: string | null;
  image: string | null;
  allowlists: string[];
  pods: number;
  program: string;
  /** The modules that the search matched, each with its version. */
  modules: string[];
}

export interface InventoryAnswer {
  nodes: number;
  total: number;
  hits: InventoryHit[];
}
