import { serve } from "../http.ts";

export const token = "token-of-the-test";
export const ownName = "hallpass[bot]";

/**
 * The comment APIs of GitHub and GitLab for pull request 7, with their limits. It gives two comments on a page, as a
 * forge may give fewer than were asked for. `refusal` answers every write.
 */
export async function serveForge(comments = [], refusal = undefined) {
  const shown = ({ id, body, author }, isGithub) =>
    isGithub
      ? { id, body, user: author ? { login: author } : null }
      : { id, body, author: { username: author ?? "ghost" } };

  const server = await serve(({ method, url, headers, body }) => {
    if (headers.authorization !== `Bearer ${token}`) return [401];
    const route = `${method} ${url.pathname}`;
    const isGithub = url.pathname.startsWith("/github/");
    if (route === "POST /github/graphql") return [200, { data: { viewer: { login: ownName } } }];
    if (route === "GET /gitlab/user") return [200, { username: ownName }];

    const [list, update] = isGithub
      ? ["/github/repos/owner/name/issues/7/comments", "PATCH /github/repos/owner/name/issues/comments/"]
      : ["/gitlab/projects/3/merge_requests/7/notes", "PUT /gitlab/projects/3/merge_requests/7/notes/"];
    if (route === `GET ${list}`) {
      const end = 2 * Number(url.searchParams.get("page") ?? 1);
      const link = `<${url}>; rel="${end < comments.length ? "next" : "first"}"`;
      return [200, comments.slice(end - 2, end).map((it) => shown(it, isGithub)), { link }];
    }

    if (refusal) return refusal;
    const text = JSON.parse(body).body;
    if (text.length > (isGithub ? 65_536 : 1_000_000)) return [422];
    if (route === `POST ${list}`)
      return [201, { id: comments.push({ id: comments.length + 1, body: text, author: ownName }) }];
    const comment = comments.find(({ id }) => route === update + id);
    return comment ? [200, Object.assign(comment, { body: text })] : [404];
  });
  return { ...server, comments };
}
