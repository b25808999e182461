import * as z from "zod";
import type { UserInfo } from "../../schemas/kubernetes/admission-review.ts";
import type { KubeApi } from "./api.ts";

const answer = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Asks by a SubjectAccessReview, which the API server does not store. */
export async function isAllowed(
  api: Pick<KubeApi, "call">,
  user: UserInfo,
  resourceAttributes: { verb: string; group: string; resource: string; name?: string },
  signal?: AbortSignal,
): Promise<boolean> {
  const spec = { user: user?.username, groups: user?.groups, uid: user?.uid, extra: user?.extra, resourceAttributes };
  const { body } = await api.call({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec },
    signal,
  });
  return answer.parse(body).status.allowed;
}
