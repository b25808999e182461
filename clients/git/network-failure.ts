import { messageOf } from "../../schemas/errors.ts";

// git exits with one status whatever went wrong, so only its words tell. It runs in the C locale.
const symptoms = [
  /did not finish in/,
  /unable to (access '\w+:|connect to|look up)|Could not read from remote repository/,
  /Authentication failed|could not read Username|repository '.*' not found/,
  // curl's error 23 is a failure to write, and so is this machine's.
  /RPC failed; (?!curl 23)|early EOF|unexpected disconnect|Connection reset|bytes of body are still expected/,
];

/** Whether a fetch failed at the server or on the way there, so that a new clone would fare no better. */
export function isNetworkFailure(error: unknown): boolean {
  return symptoms.some((symptom) => symptom.test(messageOf(error)));
}
