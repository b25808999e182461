import { createServer, type Server } from "node:https";
import { pathOfRequest, reply } from "../../../clients/http-server.ts";
import { readLimited } from "../../../clients/read-stream.ts";
import { decideAccess } from "../../../rules/machines/access.ts";
import { denialReasonFor } from "../../../rules/machines/confinement.ts";
import type { FindMachine } from "../../../rules/machines/machine.ts";
import { allow, deny } from "../../../rules/review/response.ts";
import { admissionReview } from "../../../schemas/kubernetes/admission-review.ts";
import { accessReview, authorizerRoutes } from "../../../schemas/kubernetes/machines.ts";
import { limits } from "../../../schemas/limits.ts";
import { serveTls, type TlsPorts } from "../serving/tls-server.ts";
import type { AuthorizerPorts } from "./ports.ts";

/** Confines each machine's user to its own objects. It answers the API server from memory. */
export async function authorizerServer(ports: TlsPorts & Pick<AuthorizerPorts, "config" | "machines">): Promise<void> {
  const { config, machines, probes } = ports;
  const server = createAuthorizerServer(machines.find, config.namespace);
  probes.readyOnlyIf(() => machines.isWatching);
  await serveTls("authorizer", server, ports);
  server.close().closeAllConnections();
}

function createAuthorizerServer(find: FindMachine, home: string): Server {
  const routes = new Map<string, (body: unknown) => object>([
    [
      authorizerRoutes.authorize,
      (body) => ({
        apiVersion: "authorization.k8s.io/v1",
        kind: "SubjectAccessReview",
        status: decideAccess(accessReview.parse(body).spec, find, home),
      }),
    ],
    [
      authorizerRoutes.confine,
      (body) => {
        const { request, ...review } = admissionReview.parse(body);
        const objection = denialReasonFor(request, find);
        return { ...review, response: { uid: request.uid, ...(objection ? deny(objection) : allow) } };
      },
    ],
  ]);

  // The API server takes any failure for a refusal.
  return createServer({ keepAliveTimeout: 120_000, requestTimeout: 30_000 }, (request, response) => {
    const answer = routes.get(pathOfRequest(request));
    if (!answer || request.method !== "POST") return reply(response, 404, `POST to ${[...routes.keys()].join(" or ")}`);
    readLimited(request, limits.admissionReviewBytes)
      .then((body) => reply(response, 200, JSON.stringify(answer(JSON.parse(String(body)))), "application/json"))
      .catch(() => reply(response, 400, "the body is not a review"));
  });
}
