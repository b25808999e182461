import { KiB } from "../../schemas/limits.ts";
import { collect } from "../collections/lists.ts";

// What looks like a credential with nothing configured. Each expression here runs in linear time, since anyone who can
// create a pod or start a process chooses the text.

export type Span = [start: number, end: number];

const credentialWord =
  "pass(?:word|wd|phrase)|pgpass|secret|token|credentials?|(?:api|access|license)key|(?:^|-)(?:pass|pwd?|key|auth|authorization|creds|dsn|sig)";

/** A flag's last word says what it holds, as in `--key-size`. A variable's may not, as in `SECRET_KEY_BASE`. */
const [inFlag, inVariable] = [new RegExp(`(?:${credentialWord})$`), new RegExp(`(?:${credentialWord})(?:$|-)`)];

/** Such a name is about a credential, and its value is not one. */
const aboutOne =
  /(?:file|path|dir|name|namespace|ref|enabled?|mode|method|type|size|ttl|timeout|expiration|audience|provider|url|endpoint)s?$|(?:label|topology|taint|annotation|public|sort|cache)-key/;

/** A reference to a variable, a switch, a path or another flag. */
const noLiteral =
  /^(?:|\$\([\w.-]+\)|true|false|yes|no|on|off|none|Bearer|Basic|[01]|\.{0,2}\/[a-z0-9._/-]*|--?[a-z][a-z-]*)$/;
const expandedByShell = /^(?:\$[({A-Za-z_]|`)/;

/** A name and what follows it. Only a flag's value comes after a space, and an image's tag is no value. */
const assignment = /(?<![\w./-])(?:([\w.-]{1,80})(?:\\?["'])? {0,4}[=:] {0,4}|(-[\w.-]{1,80}) +)/g;
const assigned = /\\"([^"]{1,4096})\\"|"([^"]+)|'([^']+)|([^\s"'][^\s"';&]*)/dy;

/** Each hides its group. */
const knownForms = [
  /(?<![\w.-])[\w.-]{1,256}:([^\s/@$][^\s/@]{0,255})@(?:tcp|unix)\(/dg,
  /hooks\.slack\.com\/services\/([\w/]+)/dg,
  /:\/\/[^\s/:@]{0,256}:([^\s/@$][^\s/]{0,255})@/dg,
  /(?<!\S)(?:-u|--user)[= ]["']?[\w.@-]{1,256}:([^\s"'$\d][^\s"']{0,255})/dg,
  /\b(?:Bearer|Basic|[Aa]uthorization: ?[Tt]oken) ([\w.~+/-]{8,}=*)/dg,
  /(?<![\w-])(eyJ[\w-]{8,}\.[\w.-]{8,}|(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|AIza|hvs\.)[\w-]{16,})/dg,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]+)/dg,
];

/** A longer text is taken for a credential as a whole, since a search of it would hold up other reviews. */
const maxSearchedLength = 64 * KiB;

/** Most text has none of these, and is then spared the rest. */
const hint =
  /pass|pw|secret|token|cred|key|auth|dsn|sig|@|-u|bearer|basic|eyJ|A[KS]IA|AIza|gh._|git|glpat|xox|slack|sk_|hvs/i;

/** Whether a variable, a flag or a header of this name holds a credential, and gives it as a literal. */
export function isNamedCredential(name: string, text: string): boolean {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1-$2")
    .toLowerCase()
    .replace(/[._\d]+/g, "-")
    .replace(/-$/, "");
  return (name.startsWith("-") ? inFlag : inVariable).test(words) && !aboutOne.test(words) && !noLiteral.test(text);
}

/** In a script, a command line or any other text. */
export function credentialsIn(text: string): Span[] {
  if (text.length > maxSearchedLength) return [[0, text.length]];
  if (!hint.test(text)) return [];
  const spans = knownForms.flatMap((form) => collect([...text.matchAll(form)], ({ indices }) => indices?.[1]));
  let end = 0;
  for (const { 0: lead, 1: key, 2: name = key ?? "", index } of text.matchAll(assignment)) {
    if (index < end || !isNamedCredential(name, "?")) continue;
    assigned.lastIndex = index + lead.length;
    const span = assigned.exec(text)?.indices?.slice(1).find(Boolean);
    if (!span) continue;
    end = span[1];
    const value = text.slice(...span);
    if (isNamedCredential(name, value) && !expandedByShell.test(value)) spans.push(span);
  }
  return spans;
}

/** In one argument. A flag's value runs to its end, spaces and all, and may be the argument after the flag. */
export function credentialsInArgument(word: string, previous = ""): Span[] {
  const [lead = "", flag = /^--?[\w.-]{1,80}$/.test(previous) ? previous : ""] = /^(--?[\w.-]{1,80})=/.exec(word) ?? [];
  if (flag && isNamedCredential(flag, word.slice(lead.length))) return [[lead.length, word.length]];
  const isLogin = /^(?:-u|--user)$/.test(previous) && /^[\w.@-]+:[^$\d]/.test(word);
  return isLogin ? [[word.indexOf(":") + 1, word.length]] : credentialsIn(word);
}
