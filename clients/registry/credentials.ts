import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import * as z from "zod";
import { codeOf, HallpassError } from "../../schemas/errors.ts";
import { jsonOrNothing } from "../json.ts";

export type Credentials = { basic: string; identityToken?: undefined } | { identityToken: string; basic?: undefined };

const text = z.string().nullish();
const dockerConfig = z.object({
  auths: z.record(z.string(), z.object({ auth: text, username: text, password: text, identitytoken: text })).nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: text,
});
const helperReply = z.object({ Username: z.string(), Secret: z.string() });

const dockerHub = "https://index.docker.io/v1/";

/** Reads a registry's credentials from a Docker `config.json`. It does so each time, since some last only an hour. */
export async function credentialsFor(host: string, file: string): Promise<Credentials | undefined> {
  const { auths, credHelpers, credsStore } = await readDockerConfig(file);
  const named = <T>(byServer: Record<string, T> | null | undefined) =>
    Object.entries(byServer ?? {}).find(([server]) => hostOf(server) === host)?.[1];

  const helper = named(credHelpers) ?? credsStore;
  const helped = helper ? await askHelper(helper, host === "docker.io" ? dockerHub : host) : undefined;
  if (helped) return helped;

  const { auth, username, password, identitytoken } = named(auths) ?? {};
  if (identitytoken) return { identityToken: identitytoken };
  if (auth) return { basic: Buffer.from(auth, "base64").toString("base64") };
  return username ? basic(username, password ?? "") : undefined;
}

/** A parser's message would quote the file, so none is passed on. */
export async function readDockerConfig(file: string): Promise<z.infer<typeof dockerConfig>> {
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new HallpassError(
      "unavailable",
      `cannot read ${file} (${codeOf(error)}). Check the path of the Docker config.`,
    );
  });
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const config = dockerConfig.safeParse(jsonOrNothing(new TextDecoder(encoding).decode(bytes).trim() || "{}")).data;
  if (!config)
    throw new HallpassError("unavailable", `${file} is not a Docker config.json. Write it with docker login.`);
  return config;
}

function hostOf(server: string): string {
  const [host = ""] = server
    .replace(/^https?:\/\//, "")
    .toLowerCase()
    .split("/");
  return host.replace(/:443$/, "").replace(/^(index|registry-1)\.docker\.io$/, "docker.io");
}

function askHelper(helper: string, server: string): Promise<Credentials | undefined> {
  const program = `docker-credential-${helper}`;
  return new Promise((resolve, reject) => {
    const child = execFile(program, ["get"], { timeout: 20_000 }, (error, output) => {
      const reply = helperReply.safeParse(jsonOrNothing(output)).data;
      if (reply)
        resolve(reply.Username === "<token>" ? { identityToken: reply.Secret } : basic(reply.Username, reply.Secret));
      else if (output.includes("credentials not found")) resolve(undefined);
      else reject(new HallpassError("unavailable", `${program} gave no credentials for ${server} (${error?.code})`));
    });
    child.stdin?.on("error", () => undefined).end(server);
  });
}

function basic(username: string, password: string): Credentials {
  return { basic: Buffer.from(`${username}:${password}`).toString("base64") };
}
