import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import pMap from "p-map";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import type { Workspace } from "../../infra/local/workspace/workspace.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { findProgram, installedProgram, type Program } from "../../infra/programs/programs.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import { yaml } from "./objects.ts";

export const registryPrograms: Program[] = ["docker-registry", "crane", "cosign"];

let registries = 0;

/** Starts docker-registry. `settings` is added to its configuration. Registries of one `storage` hold the same images. */
export async function startRegistry(workspace: Workspace, { storage = undefined, ...settings } = {}) {
  const [name, port] = [`registry-${++registries}`, await freePort()];
  const root = storage ?? workspace.folder.path(name);
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: root } },
    ...settings,
    http: { addr: `${loopback}:${port}`, ...settings.http },
  };
  const args = ["serve", workspace.folder.write(`${name}.yaml`, yaml(config))];
  workspace.processes.start(name, { command: await findProgram("docker-registry", workspace), args });
  const ready = () => workspace.processes.waitUntil(name, () => isListening(port));
  await ready();

  return {
    name,
    host: `${loopback}:${port}`,
    storage: root,
    requests: () => readFileSync(workspace.processes.logOf(name), "utf8").match(/"GET \/v2\//g)?.length ?? 0,
    stop: () => workspace.processes.stop(name),
    start() {
      workspace.processes.start(name);
      return ready();
    },
  };
}

/** crane and cosign, with a home of their own and no service but the registries that they are pointed at. */
export function imageTools({ folder }: Workspace) {
  const env = { PATH: process.env.PATH, HOME: folder.root, COSIGN_PASSWORD: "", ...noMetadataServerEnv };
  const run = (program: string, ...args: string[]) => runWith({}, program, ...args);
  async function runWith(variables, program: string, ...args: string[]) {
    const { status, stdout, stderr } = await runToEnd(program === "tar" ? program : installedProgram(program), args, {
      cwd: folder.root,
      env: { ...env, ...variables },
    });
    if (status !== 0) throw new Error(`${program} ${args.join(" ")}: ${stderr}`);
    return stdout.trim();
  }
  let offline;
  async function flags(format) {
    if (format === "legacy") return ["--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false"];
    offline ??= Promise.all(
      ["signing-config", "trusted-root"].map((it) => run("cosign", it, "create", "--out", `${it}.json`)),
    );
    await offline;
    return ["--signing-config", "signing-config.json", "--trusted-root", "trusted-root.json"];
  }

  return {
    crane: (...args: string[]) => run("crane", ...args),
    cosign: (...args: string[]) => run("cosign", ...args),

    /** Pushes an image that differs from every other, and returns its digest. */
    async push(reference: string) {
      const name = randomUUID();
      folder.write(name, name);
      await run("tar", "-cf", `${name}.tar`, name);
      return (await run("crane", "append", "--oci-empty-base", "-f", `${name}.tar`, "-t", reference)).split("@")[1];
    },

    /** A new key, or one imported from PEM. */
    async key(name: string, pem?: string) {
      if (pem)
        await run("cosign", "import-key-pair", "--key", folder.write(`${name}.pem`, pem), "--output-key-prefix", name);
      else await run("cosign", "generate-key-pair", "--output-key-prefix", name);
      const cosign = async (command, format, args, variables = {}) =>
        runWith(variables, "cosign", command, "-y", "--key", `${name}.key`, ...(await flags(format)), ...args);
      const file = folder.path(`${name}.pub`);
      return {
        file,
        id: cosignKeyFrom(readFileSync(file), file).id,
        sign: (image: string, format = "bundle", variables?) => cosign("sign", format, [image], variables),
        attest: (image: string, format = "bundle") =>
          cosign("attest", format, [
            "--predicate",
            folder.write("predicate.json", "{}"),
            "--type",
            "https://example.com/scan",
            image,
          ]),
        /** Signs a file, and returns the signature that is now beside it. */
        async signFile(path: string, format = "bundle") {
          await cosign("sign-blob", format, ["--bundle", `${path}.sigstore.json`, path]);
          return readFileSync(`${path}.sigstore.json`);
        },
      };
    },
  };
}

const manifestType = "application/vnd.oci.image.manifest.v1+json";

/** Writes to a repository over HTTP, far more quickly than crane. Each call returns a descriptor. */
function writerOf(host: string, repository: string) {
  const base = `http://${host}/v2/${repository}`;
  const describe = (mediaType, body) => ({
    mediaType,
    size: Buffer.byteLength(body),
    digest: `sha256:${sha256(body)}`,
  });
  async function put(url: string, body: string, headers = {}) {
    const response = await fetch(url, { method: "PUT", headers, body });
    if (!response.ok) throw new Error(await response.text());
  }
  return {
    async blob(mediaType: string, body: string) {
      const upload = (await fetch(`${base}/blobs/uploads/`, { method: "POST" })).headers.get("location");
      await put(`${upload}&digest=sha256:${sha256(body)}`, body);
      return describe(mediaType, body);
    },
    async manifest(fields, tag?: string) {
      const manifest = { schemaVersion: 2, mediaType: manifestType, ...fields };
      const [body, { mediaType }] = [JSON.stringify(manifest), manifest];
      await put(`${base}/manifests/${tag ?? `sha256:${sha256(body)}`}`, body, { "content-type": mediaType });
      return describe(mediaType, body);
    },
  };
}

/** Pushes images that have no layer and differ from every other, and returns their digests. */
export async function pushBlankImages(host: string, repository: string, count: number) {
  const writer = writerOf(host, repository);
  const config = await writer.blob("application/vnd.oci.image.config.v1+json", "{}");
  const push = async () => (await writer.manifest({ config, layers: [], annotations: { id: randomUUID() } })).digest;
  return pMap(Array.from({ length: count }), push, { concurrency: 4 });
}

/** Makes a bundle an image's one referrer, as cosign does in a registry that lacks the referrers API. */
export async function pushBundle(host: string, repository: string, digest: string, bundle) {
  const writer = writerOf(host, repository);
  const referrer = await writer.manifest({
    artifactType: bundle.mediaType,
    config: await writer.blob("application/vnd.oci.empty.v1+json", "{}"),
    layers: [await writer.blob(bundle.mediaType, JSON.stringify(bundle))],
  });
  const index = { mediaType: "application/vnd.oci.image.index.v1+json", manifests: [referrer] };
  await writer.manifest(index, digest.replace(":", "-"));
}
