import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import { type AdmissionResponse, admissionReview, answerableReview } from "../../../schemas/admission-review.ts";
import { formatBytes, limits } from "../../../schemas/limits.ts";
import { deny, type Reviewer } from "./review.ts";

export const reviewPath = "/validate";

export interface AdmissionServerOptions {
  cert: string;
  key: string;
  review: Reviewer;
  isReady(): boolean;
}

export function createAdmissionServer({ cert, key, review, isReady }: AdmissionServerOptions): Server {
  // Idle connections outlive the API server's own 90 s, so that it never sends on one that we have just closed.
  return createServer({ cert, key, keepAliveTimeout: 120_000, requestTimeout: 30_000 }, (request, response) => {
    const [path] = (request.url ?? "").split("?", 1);
    if (path === "/healthz") return reply(response, 200, "ok");
    if (path === "/readyz") return isReady() ? reply(response, 200, "ok") : reply(response, 503, "not ready");
    if (path !== reviewPath) return reply(response, 404, `not found: reviews go to ${reviewPath}`);
    if (request.method !== "POST") return reply(response, 405, "POST an AdmissionReview");
    readBody(request, response, (body) => answer(body, review, response));
  });
}

function readBody(request: IncomingMessage, response: ServerResponse, onBody: (body: Buffer) => void): void {
  let chunks: Buffer[] = [];
  let size = 0;
  request.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size <= limits.admissionReviewBytes) chunks.push(chunk);
    else if (!response.headersSent) {
      chunks = [];
      reply(response, 413, `the review is larger than the limit of ${formatBytes(limits.admissionReviewBytes)}`);
    }
  });
  request.on("end", () => response.headersSent || onBody(Buffer.concat(chunks, size)));
}

function answer(body: Buffer, review: Reviewer, response: ServerResponse): void {
  let json: unknown;
  try {
    json = JSON.parse(body.toString());
  } catch {
    reply(response, 400, "the body is not JSON");
    return;
  }
  const send = (apiVersion: string, uid: string, result: AdmissionResponse) =>
    reply(
      response,
      200,
      JSON.stringify({ apiVersion, kind: "AdmissionReview", response: { uid, ...result } }),
      "application/json",
    );

  const whole = admissionReview.safeParse(json).data;
  const partial = whole ?? answerableReview.safeParse(json).data;
  if (!partial) reply(response, 400, "the body is not an AdmissionReview with a request.uid");
  else send(partial.apiVersion, partial.request.uid, whole ? review(whole.request) : deny("The review is malformed."));
}

function reply(response: ServerResponse, status: number, body: string, type = "text/plain; charset=utf-8"): void {
  response.writeHead(status, { "content-type": type, "content-length": Buffer.byteLength(body) }).end(body);
}
