import type { JetStreamManager, StreamConfig, StreamInfo } from "nats";
import { systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { apiErrorCode, apiErrors } from "./api-errors.ts";

/**
 * NATS removes an account's folder with its last stream, even under another that is being made. NATS 2.9 also takes a
 * stream that two make at once for overlapping itself. Both pass in a moment.
 */
const races: unknown[] = [apiErrors.streamNotCreated, apiErrors.subjectsOverlap];

export function addStream({ streams }: JetStreamManager, settings: Partial<StreamConfig>): Promise<StreamInfo> {
  const shouldRetry = (error: unknown, failures: number) => races.includes(apiErrorCode(error)) && failures <= 3;
  return retry(() => streams.add(settings), { clock: systemClock, shouldRetry });
}
