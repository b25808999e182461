import * as z from "zod";

// In every schema, the message of a failed check is the remedy. The reader supplies the field and the value.

export const dnsLabel = z
  .string()
  .regex(
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
    "Use at most 63 lower-case letters, digits and hyphens, starting and ending with a letter or digit.",
  );

export const objectName = z
  .string()
  .max(253, { error: "Use at most 253 characters.", abort: true })
  .regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    "Use lower-case letters, digits, hyphens and dots, starting and ending with a letter or digit.",
  );

const word = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;

export function isLabelValue(value: string): boolean {
  return value === "" || word.test(value);
}

/** The key of a label or an annotation: a word, after an optional domain and slash. */
export function isQualifiedName(key: string): boolean {
  const slash = key.indexOf("/");
  return word.test(key.slice(slash + 1)) && (slash < 0 || objectName.safeParse(key.slice(0, slash)).success);
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}
