import type { CommentApi } from "../../../clients/forges/comments.ts";

/** What differs between GitHub and GitLab. */
export interface Forge {
  comments: CommentApi;
  maxCommentBytes: number;
  tokenAdvice: string;
  /** The commit to compare the checked-out one with. It throws if that one is not the pull request's. */
  baseOf(head: string): string;
  /** Puts the report with the job's own output. */
  show(report: (maxBytes: number) => string): void;
  warn(message: string): void;
}
