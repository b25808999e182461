import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { pageRoutes, type ReviewDetail, type ReviewLine } from "../../../schemas/output/page.ts";
import type { EntryReview, GrantReview } from "../../../schemas/output/review.ts";
import { formatDuration } from "../../../schemas/time.ts";
import { linkTo, useAnswer } from "./data.ts";
import { Ago, Badge, count, Empty, includes, Notice, Search, type Tone, usePages, Workload } from "./parts.tsx";

const uses: Record<GrantReview["use"], [words: string, tone: Tone]> = {
  used: ["used", "good"],
  read: ["only read", "info"],
  probed: ["only probed", "info"],
  unused: ["unused", "warn"],
  unknown: ["unknown", "plain"],
};

export function Privileges({ query }: { query: URLSearchParams }): JSX.Element {
  const [{ answer, error }, [filter, setFilter]] = [useAnswer<ReviewLine[]>(pageRoutes.reviews), useState("")];
  const lines = (answer ?? []).toSorted((a, b) => Number(b.state === "in use") - Number(a.state === "in use"));
  const { shown, pager } = usePages(
    lines.filter(({ name }) => includes(name, filter)),
    12,
    "allowlist",
  );
  const chosen =
    lines.find(
      ({ name, source, path }) =>
        name === query.get("name") && source === query.get("source") && path === query.get("path"),
    ) ?? (query.has("name") ? undefined : lines[0]);
  if (!chosen)
    return (
      <>
        <Notice>{error}</Notice>
        <Empty
          title={
            answer
              ? lines.length > 0
                ? "That allowlist is no longer in the catalog"
                : "No allowlist has been uploaded"
              : "Reading what was granted…"
          }
        />
      </>
    );
  return (
    <>
      <Notice>{error}</Notice>
      <div class="split">
        <section class="card">
          <div class="toolbar">
            <Search label="Find an allowlist" value={filter} onChange={setFilter} />
          </div>
          <ul class="picks">
            {shown.map((it) => (
              <li key={`${it.source}/${it.path} ${it.name}`}>
                <a
                  class="pick"
                  href={linkTo("privileges", { name: it.name, source: it.source, path: it.path })}
                  aria-current={it === chosen ? "true" : undefined}
                >
                  <span class="headline">
                    <strong>{it.name}</strong>
                    <span class="aside">
                      {it.state === "in use"
                        ? count(it.pods, "pod")
                        : it.state === "unused"
                          ? "nothing uses it"
                          : "no known user"}
                    </span>
                  </span>
                  <span class="stack">
                    {Object.entries(uses).map(
                      ([use, [, tone]]) =>
                        it.uses.some((one) => one === use) && (
                          <i key={use} class={tone} style={{ flexGrow: it.uses.filter((one) => one === use).length }} />
                        ),
                    )}
                  </span>
                </a>
              </li>
            ))}
          </ul>
          {pager && <div class="toolbar foot">{pager}</div>}
        </section>
        <Review key={`${chosen.source}/${chosen.path} ${chosen.name}`} line={chosen} />
      </div>
    </>
  );
}

function Review({ line: { name, source, path } }: { line: ReviewLine }): JSX.Element {
  const { answer: review, error } = useAnswer<ReviewDetail | null>(pageRoutes.review, { name, source, path });
  if (!review)
    return (
      <section class="card">
        <Empty title={name}>{error}</Empty>
      </section>
    );
  const { grants, watched, workloads, entries, changes, unmeasured, unpinned } = review;
  return (
    <section class="card review" aria-label={`Review of ${name}`}>
      <div class="toolbar">
        <h2>{name}</h2>
        <span class="faint">
          {source}/{path}
        </span>
      </div>
      <div class="detail">
        <p>
          {watched ? (
            <>
              Watched on {count(watched.nodes, "node")}, starting <Ago time={watched.from} />. The longest watch of one
              container was {formatDuration(watched.longestSeconds)}.
            </>
          ) : (
            <>
              No node has watched it. That takes node agents with <code>may.countUse</code>.
            </>
          )}
        </p>
        {workloads.slice(0, 5).map((it) => (
          <p key={JSON.stringify(it)}>
            <Workload of={it} />{" "}
            <span class="faint">
              in {it.cluster},{" "}
              {it.lastRanAt ? (
                <>
                  last ran <Ago time={it.lastRanAt} />
                </>
              ) : (
                count(it.pods, "pod")
              )}
            </span>
          </p>
        ))}
        {workloads.length > 5 && <p class="faint">and {workloads.length - 5} more</p>}
      </div>
      {grants.length > 0 && (
        <div class="detail">
          <h3>What it grants</h3>
          <ul>
            {grants.map((grant) => (
              <li key={grant}>{grant}</li>
            ))}
          </ul>
        </div>
      )}
      {entries.map((entry) => (
        <Chart key={`${entry.list} ${entry.position}`} entry={entry} />
      ))}
      {changes.length > 0 && (
        <div class="detail">
          <h3>In a narrower allowlist</h3>
          <ul>
            {changes.map((change) => (
              <li key={change}>{change}</li>
            ))}
          </ul>
          <details>
            <summary>
              The allowlist and the patch, from <code>hallpass review {name} --propose</code>
            </summary>
            <pre>{review.proposal}</pre>
          </details>
        </div>
      )}
      <div class="detail faint">
        <h3>What this cannot show</h3>
        <ul>
          {unmeasured.length > 0 && <li>It also grants {unmeasured.join(", ")}, whose use is not counted.</li>}
          {unpinned.length > 0 && (
            <li>It admits by name, and so whatever is pushed as: {unpinned.slice(0, 5).join(", ")}</li>
          )}
          {review.limits.map((limit) => (
            <li key={limit}>{limit}</li>
          ))}
        </ul>
      </div>
    </section>
  );
}

/** Each track is a grant, and its bar is the use of it, on a logarithmic scale. */
function Chart({ entry: { container, grants, doubts } }: { entry: EntryReview }): JSX.Element {
  const top = Math.log1p(Math.max(1, ...grants.map((it) => it.count)));
  return (
    <div class="detail">
      <h3>
        Container <code>{container}</code>
      </h3>
      {grants.length === 0 ? (
        <p class="faint">It is granted no capability and no host path.</p>
      ) : (
        <table class="grants">
          <thead>
            <tr>
              <th scope="col">Privilege</th>
              <th scope="col">Granted</th>
              <th scope="col">Uses</th>
              <th scope="col">Verdict</th>
            </tr>
          </thead>
          <tbody>
            {grants.map(({ kind, name, granted, use, count: times, note }) => (
              <tr key={kind + name}>
                <th scope="row">
                  <code>{name}</code>
                  {note && <small class="faint">{note}</small>}
                </th>
                <td class="granted faint">{granted}</td>
                <td>
                  <span class={`track ${use}`}>
                    {times > 0 && (
                      <>
                        <i class={uses[use][1]} style={{ width: `${(82 * Math.log1p(times)) / top}%` }} />
                        {times.toLocaleString("en")}
                      </>
                    )}
                  </span>
                </td>
                <td>
                  <Badge tone={uses[use][1]}>{uses[use][0]}</Badge>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {doubts.map((doubt) => (
        <p key={doubt} class="faint">
          Unknown, since {doubt}.
        </p>
      ))}
    </div>
  );
}
