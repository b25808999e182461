import { NatsError } from "nats";

export const apiErrors = {
  noSuitablePeers: 10005,
  noMessage: 10037,
  noStorage: 10047,
  streamNotCreated: 10049,
  streamNameInUse: 10058,
  streamNotFound: 10059,
  subjectsOverlap: 10065,
  wrongLastSequence: 10071,
  overAccountsStreamLimit: 10122,
  consumerDiffers: 10148,
  sameIdInFlight: 10158,
  sameKeyInFlight: 10164,
} as const;

export function apiErrorCode(error: unknown): number | undefined {
  return error instanceof NatsError ? error.api_error?.err_code : undefined;
}

/** Whether NATS has refused to reserve a stream's limit. */
export function isNoRoom(error: unknown): boolean {
  const code = apiErrorCode(error);
  if (code === apiErrors.noSuitablePeers) return String(error).includes("insufficient storage");
  return code === apiErrors.noStorage || code === apiErrors.overAccountsStreamLimit;
}

/** For a `catch`: one error of the API gives nothing, and any other is thrown. */
export function unless(code: number): (error: unknown) => undefined {
  return (error) => {
    if (apiErrorCode(error) !== code) throw error;
  };
}
