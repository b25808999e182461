import { GaxiosError, type GaxiosOptions, request } from "gaxios";
import * as z from "zod";
import { HallpassError } from "../../schemas/errors.ts";
import { agentFor } from "../proxy/agent.ts";

/** Where the comments of one pull request are, and how its forge words them. */
export interface CommentApi {
  /** Lists them, and takes a new one. */
  url: string;
  update(id: number): GaxiosOptions;
  /** Asks for the name of the token's user. */
  viewer: { request: GaxiosOptions; name: z.ZodType<string> };
  comment: z.ZodType<{ id: number; body: string; author: string | undefined }>;
}

export function githubComments(apiUrl: string, graphqlUrl: string, repository: string, number: number): CommentApi {
  const issues = `${apiUrl}/repos/${repository}/issues`;
  const user = z.object({ login: z.string() });
  return {
    url: `${issues}/${number}/comments`,
    update: (id) => ({ method: "PATCH", url: `${issues}/comments/${id}` }),
    viewer: {
      // REST's /user refuses a workflow's token.
      request: { method: "POST", url: graphqlUrl, data: { query: "{ viewer { login } }" } },
      name: z.object({ data: z.object({ viewer: user }) }).transform(({ data }) => data.viewer.login),
    },
    comment: z
      .object({ id: z.number(), body: z.string().default(""), user: user.nullable() })
      .transform(({ id, body, user }) => ({ id, body, author: user?.login })),
  };
}

export function gitlabComments(apiUrl: string, project: number, number: number): CommentApi {
  const url = `${apiUrl}/projects/${project}/merge_requests/${number}/notes`;
  const name = z.object({ username: z.string() }).transform(({ username }) => username);
  return {
    url,
    update: (id) => ({ method: "PUT", url: `${url}/${id}` }),
    viewer: { request: { url: `${apiUrl}/user` }, name },
    comment: z.object({ id: z.number(), body: z.string(), author: name }),
  };
}

/** Replaces the comment of the token's user that has the same first line, or else adds one. */
export async function upsertComment(api: CommentApi, token: string, body: string): Promise<void> {
  const [marker = ""] = body.split("\n", 1);
  const id = await findComment(api, token, marker);
  await send(token, { ...(id === undefined ? { method: "POST", url: api.url } : api.update(id)), data: { body } });
}

/** Anyone can copy the marker into a comment of their own, which they could edit again after us. */
async function findComment(api: CommentApi, token: string, marker: string): Promise<number | undefined> {
  const viewer = api.viewer.name.parse((await send(token, api.viewer.request)).data);
  for (let page = 1; ; page++) {
    const { data, headers } = await send(token, { url: api.url, params: { per_page: 100, page } });
    const comments = z.array(api.comment).parse(data);
    const own = comments.find(({ author, body }) => author === viewer && body.startsWith(marker));
    // GitLab drops what the user may not see from a page, so a short one need not be the last.
    if (own || !headers.link?.includes('rel="next"')) return own?.id;
  }
}

async function send(token: string, options: GaxiosOptions) {
  const headers = { authorization: `Bearer ${token}`, "user-agent": "hallpass" };
  try {
    return await request<unknown>({
      ...options,
      headers,
      agent: agentFor,
      maxRedirects: 0,
      timeout: 30_000,
      retry: true,
    });
  } catch (error) {
    // The library's own message may quote the reply or a header, and so the token.
    const { status, code } = error instanceof GaxiosError ? error : { status: undefined, code: undefined };
    const outcome = status ? `was answered with ${status}` : `failed${code ? ` (${code})` : ""}`;
    throw new HallpassError("unavailable", `${options.method ?? "GET"} ${options.url} ${outcome}.`);
  }
}
