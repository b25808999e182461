import { readFile, writeFile } from "node:fs/promises";
import { devNull } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { type GitSettings, transportOf } from "../../schemas/config/git.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { proxyFor } from "../proxy/settings.ts";
import type { GitOptions } from "./run.ts";
import { makeScratch, removeScratch } from "./scratch.ts";
import { readSecret } from "./secret-file.ts";

export type Access = Pick<GitOptions, "config" | "env" | "secrets">;

const remedies: [RegExp, string][] = [
  [
    /returned error: 30\d/,
    "Redirects are not followed. Give the address that this one leads to, which may end in .git.",
  ],
  [/could not read Username|Authentication failed|error: 40[13]|Permission denied \(/, "Check git.credentials."],
  [/Host key verification failed/, "Check git.knownHosts."],
  [/certificate (verif|problem|subject)/, "Check git.url and git.ca."],
];

/** Gives a task what git needs to reach the repository, and no other place. */
export async function withAccess<T>(settings: GitSettings, task: (access: Access) => Promise<T>): Promise<T> {
  const transport = transportOf(settings.url) ?? "";
  const authorities = transport === "https" ? await authoritiesFor(settings) : undefined;
  const folder = authorities && (await makeScratch());
  try {
    const access =
      transport === "ssh" ? await overSsh(settings) : transport.startsWith("http") ? await overHttp(settings) : {};
    const env: Access["env"] = { ...access.env, GIT_ALLOW_PROTOCOL: transport };
    if (folder) {
      env.GIT_SSL_CAINFO = join(folder, "ca.pem");
      await writeFile(env.GIT_SSL_CAINFO, authorities);
    }
    return await task({ ...access, env });
  } catch (cause) {
    const [, remedy] = remedies.find(([symptom]) => symptom.test(messageOf(cause))) ?? [];
    throw remedy
      ? new HallpassError("unavailable", `${messageOf(cause).replace(/\.$/, "")}. ${remedy}`, { cause })
      : cause;
  } finally {
    if (folder) await removeScratch(folder);
  }
}

async function overHttp(settings: GitSettings): Promise<Access> {
  const config: Access["config"] = { "http.followRedirects": "false" };
  const secrets: string[] = [];
  if (settings.credentials) {
    const token = await readSecret(settings, "credentials");
    const login = Buffer.from(`${settings.username ?? "x-access-token"}:${token}`).toString("base64");
    config["http.extraHeader"] = `Authorization: Basic ${login}`;
    secrets.push(login, token);
  }
  const proxy = proxyFor(new URL(settings.url));
  if (proxy) Object.assign(config, { "http.proxy": proxy.href, "http.proxyAuthMethod": "basic" });
  return { config, secrets };
}

/** git takes one file, in place of the system's. So it gets all that Node would trust as well. */
async function authoritiesFor({ ca }: GitSettings): Promise<string | undefined> {
  const extra = await readFile(process.env.NODE_EXTRA_CA_CERTS ?? "", "utf8").catch(() => "");
  const own = ca ? await readFile(ca, "utf8") : "";
  return own || extra ? [...rootCertificates, extra, own].join("\n") : undefined;
}

const sshOptions = [
  "BatchMode=yes",
  "StrictHostKeyChecking=yes",
  "UpdateHostKeys=no",
  `GlobalKnownHostsFile=${devNull}`,
  "UserKnownHostsFile=$HALLPASS_KNOWN_HOSTS",
  "IdentityFile=$HALLPASS_SSH_KEY",
  "IdentitiesOnly=yes",
  "IdentityAgent=none",
  "PreferredAuthentications=publickey",
];

/** A shell runs the command, so the paths go in variables. */
async function overSsh(settings: GitSettings): Promise<Access> {
  // ssh would quote the path of a key that it cannot find.
  await readSecret(settings, "credentials");
  const sshPath = (path = "") => `"${path.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  return {
    env: {
      GIT_SSH_COMMAND: `ssh -F ${devNull} ${sshOptions.map((option) => `-o "${option}"`).join(" ")}`,
      HALLPASS_KNOWN_HOSTS: sshPath(settings.knownHosts),
      HALLPASS_SSH_KEY: sshPath(settings.credentials),
    },
  };
}
