import type { Advisories } from "../../rules/advisories/advisories.ts";

export interface KnownAdvisories {
  advisories: Advisories;
  /** Why they may lack recent ones. */
  gaps: string[];
  /** It changes when either does. */
  stamp: string;
}

export interface AdvisoryLibrary {
  /** Throws if any part cannot be read, or what that part affects would look clean. */
  look(): Promise<KnownAdvisories>;
}
