import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Overview } from "../../../schemas/output/page.ts";
import type { Finding, FindingKind } from "../../../schemas/records/findings.ts";
import { Ago, Badge, count, Empty, includes, Notice, Search, type Tone, usePages, Workload } from "./parts.tsx";

const kinds: Record<FindingKind, [title: string, tone: Tone]> = {
  "foreign-program": ["Program not from its image", "bad"],
  "image-differs": ["Image differs", "bad"],
  "no-allowlist": ["No current allowlist", "warn"],
  "tag-moved": ["Tag moved", "warn"],
  advisory: ["Known advisory", "info"],
};

export function Findings({
  overview: { findings, findingCount, findingsApart, findingGaps },
}: {
  overview: Overview;
}): JSX.Element {
  const [query, setQuery] = useState("");
  const isWanted = ({ cluster, workload, kind, message, allowlists }: Finding) =>
    includes([cluster, workload.namespace, workload.name, kinds[kind][0], message, ...allowlists].join(" "), query);
  const reasons = [...new Set(findingGaps.map(({ why }) => why))].slice(0, 5);
  return (
    <>
      {reasons.map((why) => (
        <Notice key={why}>
          Findings may be missing for {count(findingGaps.filter((it) => it.why === why).length, "cluster")}: {why}
        </Notice>
      ))}
      <section class="card">
        <div class="toolbar">
          <h2>What is no longer as it was approved</h2>
          <Search label="Filter findings" value={query} onChange={setQuery} />
        </div>
        {findings.length === 0 ? (
          <Empty title="No findings">
            <p>
              One is raised when a privileged pod loses its allowlist, changes its image, runs a program that it did not
              come with, or has a known advisory.
            </p>
          </Empty>
        ) : (
          <List findings={findings.filter(isWanted)} />
        )}
        {findingCount > findings.length && (
          <p class="detail faint">
            These are the gravest of {count(findingCount, "finding")}. For all of them:{" "}
            <code>hallpass status -o json</code>
          </p>
        )}
      </section>
      {findingsApart.length > 0 && (
        <section class="card">
          <div class="toolbar">
            <h2>Listed apart</h2>
            <span class="faint">Admission does not stop these</span>
          </div>
          <List findings={findingsApart.filter(isWanted)} />
        </section>
      )}
    </>
  );
}

function List({ findings }: { findings: Finding[] }): JSX.Element {
  const { shown, pager } = usePages(findings, 20, "finding");
  if (shown.length === 0) return <Empty title="Nothing matches" />;
  return (
    <>
      <ul class="items">
        {shown.map(({ id, kind, apart, cluster, workload, container, message, remedy, raisedAt }) => (
          <li key={id}>
            <div class="headline">
              {apart ? (
                <Badge tone="plain">{apart === "static" ? "Static pod" : "Only audited"}</Badge>
              ) : (
                <Badge tone={kinds[kind][1]}>{kinds[kind][0]}</Badge>
              )}
              <Workload of={workload} />
              {container && <code>{container}</code>}
              <span class="aside">
                {cluster} · <Ago time={raisedAt} />
              </span>
            </div>
            <p class="sentence">{message}</p>
            {!apart && <p class="faint">{remedy}</p>}
          </li>
        ))}
      </ul>
      {pager && <div class="toolbar foot">{pager}</div>}
    </>
  );
}
