import { type ClientRequest, request as httpRequest, type IncomingMessage } from "node:http";
import { Agent, request as httpsRequest, type RequestOptions } from "node:https";
// The command has only this part of the package, which infra/build/build.js cuts out.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { KubernetesSettings } from "../../schemas/config/agent-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";

export interface Call {
  method?: string;
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal;
  /** How long the server may stay silent. */
  idleMs?: number;
}

/**
 * HTTP to an API server. The library reads the kubeconfig and supplies credentials. Its generated clients are not
 * used, because they make a new TLS connection for each call and drop the fields that they do not know.
 */
export class Transport {
  readonly context: string;
  readonly server: string;
  readonly #config = new KubeConfig();
  readonly #agent = new Agent({ keepAlive: true, timeout: 30_000 });
  readonly #as: string | undefined;
  readonly #inFlight = new Set<ClientRequest>();
  #isClosed = false;

  /** It reads the files that it is given or the pod's own account, and never looks for others. */
  constructor({
    kubeconfig,
    context,
    as,
  }: Omit<KubernetesSettings, "kubeconfig"> & { kubeconfig?: string | string[] }) {
    if (kubeconfig === undefined && !process.env.KUBERNETES_SERVICE_HOST) {
      throw new HallpassError("invalid", "This is not a pod. Set kubernetes.kubeconfig in the configuration.");
    }
    try {
      if (kubeconfig === undefined) this.#config.loadFromCluster();
      else this.#config.loadFromOptions(merged([kubeconfig].flat()));
    } catch (cause) {
      // A parser's later lines quote the file, which holds credentials.
      throw new HallpassError("invalid", `${kubeconfig}: not a usable kubeconfig: ${messageOf(cause).split("\n")[0]}`, {
        cause,
      });
    }
    if (context) this.#config.setCurrentContext(context);
    const cluster = this.#config.getCurrentCluster();
    if (!cluster)
      throw new HallpassError(
        "invalid",
        `${kubeconfig}: ${context ? `there is no context ${context}` : "no cluster is chosen"}. See kubectl config get-contexts.`,
      );
    if (!/^https?:\/\//i.test(cluster.server) || !URL.canParse(`${cluster.server}/api`))
      throw new HallpassError(
        "invalid",
        kubeconfig === undefined
          ? "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT make no URL. Set the first to a host alone, and the second to its port."
          : `${kubeconfig}: the server of the cluster ${cluster.name} is not a URL. Write it as https://HOST:PORT.`,
      );
    this.context = this.#config.getCurrentContext();
    this.server = cluster.server.replace(/\/$/, "");
    this.#as = as;
  }

  async send({
    method = "GET",
    path,
    query = {},
    body,
    contentType,
    signal,
    idleMs = 30_000,
  }: Call): Promise<IncomingMessage> {
    const url = new URL(this.server + path);
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);

    const json = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      accept: "application/json",
      // Node gives a DELETE no length, and the server would take its body for the start of the next request.
      "content-length": Buffer.byteLength(json),
      "content-type": contentType ?? "application/json",
      "user-agent": "hallpass",
    };
    const options: RequestOptions = { method, signal, headers };
    await this.#config.applyToHTTPSOptions(options).catch((cause: unknown) => {
      // Not "unavailable", which admission takes for an outage, and may let a connection pass for.
      throw new HallpassError("invalid", `cannot use the context ${this.context}: ${messageOf(cause)}`, { cause });
    });
    if (this.#as) options.headers = { ...options.headers, "Impersonate-User": this.#as };
    const isTls = url.protocol === "https:";
    if (isTls && !this.#config.getCurrentCluster()?.proxyUrl) options.agent = this.#agent;

    if (this.#isClosed) throw new HallpassError("unavailable", "the connection to the API server is closed");
    return new Promise((resolve, reject) => {
      const request = (isTls ? httpsRequest : httpRequest)(url, options, resolve);
      request.setTimeout(idleMs, () => request.destroy(new Error("it did not answer in time")));
      request.on("error", (cause) => {
        reject(
          new HallpassError("unavailable", `cannot reach the API server at ${this.server}: ${messageOf(cause)}`, {
            cause,
          }),
        );
      });
      this.#inFlight.add(request.on("close", () => this.#inFlight.delete(request)));
      request.end(json);
    });
  }

  /** Fails the calls in flight, and all later ones. */
  close(): void {
    this.#isClosed = true;
    for (const request of this.#inFlight) request.destroy();
    this.#agent.destroy();
  }
}

/** As with kubectl, the first file to name something decides it. */
function merged(files: string[]) {
  const configs = files.map((file) => {
    const config = new KubeConfig();
    config.loadFromFile(file);
    return config;
  });
  return {
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: configs.map(({ currentContext }) => currentContext).find(Boolean) ?? "",
  };
}
