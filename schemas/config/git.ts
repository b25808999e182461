import * as z from "zod";
import { isLoopback } from "../names.ts";
import { filePath, interval, mayBeSecret } from "./settings.ts";

const transports = ["https", "ssh", "file", "http", "git"] as const;
export type GitTransport = (typeof transports)[number];

/** `USER@HOST:PATH`. Without a user it could be a remote helper's `NAME::ADDRESS`, or a folder. */
const scpForm = /^\w[\w.-]*@\w[\w.-]*:[\w~/][\w~/.+-]*$/;
/** Narrow, so that `git`, its libcurl and `URL` all find the same host, and nothing reads as an option. */
const urlForm = /^([a-z]+):\/\/(?:(?:\w[\w.-]*@)?(?:\w[\w.-]*|\[[\da-fA-F:]+\])(?::\d+)?)?(?:\/[\w~/.+%@=,:-]*)?$/;

/** Nothing, for a URL that may not be given to `git`. */
export function transportOf(url: string): GitTransport | undefined {
  if (scpForm.test(url)) return "ssh";
  const transport = transports.find((it) => it === urlForm.exec(url)?.[1]);
  if (!transport || !URL.canParse(url) || (transport === "file") !== url.startsWith(`${transport}:///`))
    return undefined;
  const parsed = new URL(url);
  if (transport !== "ssh" && parsed.username) return undefined;
  return (transport === "http" || transport === "git") && !isLoopback(parsed) ? undefined : transport;
}

function urlRemedy(url: string): string {
  if (/^(https?:\/\/[^/]*|\w+:\/\/[^/@]*:.*)@/s.test(url))
    return "Leave the user and the password out of the URL. Put a token in a file, and name that in credentials.";
  if (/^(http|git):\/\//.test(url)) return "Use https or ssh. Anyone on the way could change what this URL gives.";
  return "Write https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or file:///PATH.";
}

export function isCommitId(ref: string): boolean {
  return /^([\da-f]{40}|[\da-f]{64})$/.test(ref);
}

/** What `git check-ref-format` refuses, and a start that would read as an option or a forced refspec. */
const notInRef = /^$|^[-+./]|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/[/.]|\.lock(\/|$)|[/.]$/u;

const folder = z
  .string()
  .refine(
    (text) => !/\p{Cc}|(^|\/)\.\.(\/|$)/u.test(text),
    "Give a path from the repository's root, such as allowlists/prod.",
  )
  .transform((text) =>
    text
      .split("/")
      .flatMap((name) => (name === "" || name === "." ? [] : `${name}/`))
      .join(""),
  );

const fields = z.strictObject({
  url: z.string().superRefine((url, context) => {
    if (!transportOf(url)) context.addIssue({ code: "custom", message: urlRemedy(url), ...mayBeSecret });
  }),
  ref: z
    .string()
    .refine((ref) => !notInRef.test(ref), "Give a branch, a tag or a full commit id.")
    .default("HEAD")
    .describe("A branch, a tag or a full commit id. Without it, the repository's default branch."),
  folder: folder.prefault("").describe("Where in the repository the files are. Without it, the root."),
  credentials: filePath.optional().describe("The file of a token for HTTPS, or of a private key for SSH."),
  username: z
    .string()
    .refine((name) => /^[^:\p{Cc}]+$/u.test(name), {
      error: "Give only the name, and put the token in the file that credentials names.",
      ...mayBeSecret,
    })
    .optional()
    .describe("The user that a token is sent for. Without it, x-access-token."),
  knownHosts: filePath.optional().describe("For SSH: the file of the server's public keys."),
  ca: filePath.optional().describe("For HTTPS: the server's certificate authority, if it is not a public one."),
  webhookSecretFile: filePath.optional().describe("The file of the webhook's secret. Without it, there is no webhook."),
  pollEvery: interval.prefault("30s").describe("How often each worker asks where the ref points."),
  timeout: interval.prefault("2m").describe("How long a fetch, or another run of git, may take."),
});

/** Its `folder` is empty, or ends in a slash. */
export type GitSettings = z.infer<typeof fields>;

const takenBy: [keyof GitSettings, GitTransport[]][] = [
  ["credentials", ["https", "ssh", "http"]],
  ["username", ["https", "http"]],
  ["knownHosts", ["ssh"]],
  ["ca", ["https"]],
];

export const gitSettings = fields.superRefine((settings, context) => {
  const transport = transportOf(settings.url);
  const object = (field: keyof GitSettings, message: string) =>
    context.addIssue({ code: "custom", path: [field], message, ...(settings[field] !== undefined && mayBeSecret) });
  for (const [field, takers] of takenBy)
    if (transport && settings[field] !== undefined && !takers.includes(transport))
      object(field, `Remove it. It is not used over ${transport}.`);
  if (transport !== "ssh") return;
  if (!settings.credentials) object("credentials", "For SSH, name the file of a private key.");
  if (!settings.knownHosts)
    object("knownHosts", "For SSH, name a file with the server's keys, as ssh-keyscan prints them.");
});
