import type { JSX } from "preact";
import type { Overview } from "../../../schemas/output/page.ts";
import { unitMs } from "../../../schemas/time.ts";
import { linkTo } from "./data.ts";
import { hasTrouble, Matrix } from "./matrix.tsx";
import { count, type Tone } from "./parts.tsx";

export function Fleet({ overview }: { overview: Overview }): JSX.Element {
  const { rows, clusters, findingCount, findingGaps, denials, progress } = overview;
  const quiet = clusters.filter(({ state }) => state !== "reporting").length;
  const behind = rows.filter(hasTrouble).length;
  const today = denials.hours.filter(({ hour }) => hour > Date.now() / unitMs.h - 24);
  const [blocked, passed] = [
    today.reduce((sum, it) => sum + it.blocked, 0),
    today.reduce((sum, it) => sum + it.passed, 0),
  ];
  const isLoading = progress !== "all";
  if (rows.length === 0 || clusters.length === 0) return <FirstSteps overview={overview} />;
  return (
    <>
      <div class="tiles">
        <Tile
          title="Clusters"
          value={clusters.length}
          tone={isLoading ? "plain" : quiet > 0 ? "warn" : "good"}
          note={
            isLoading
              ? `${clusters.length - quiet} read so far`
              : quiet > 0
                ? `${quiet} not reporting`
                : "All reporting"
          }
        />
        <Tile
          title="Allowlists"
          value={rows.length}
          tone={isLoading ? "plain" : behind > 0 ? "warn" : "good"}
          note={behind > 0 ? `${behind} to look at` : isLoading ? "Still reading" : "All in sync"}
          link="privileges"
        />
        <Tile
          title="Findings"
          value={findingCount}
          tone={findingCount > 0 ? "bad" : findingGaps.length > 0 ? "plain" : "good"}
          note={
            findingCount > 0
              ? "Not as approved"
              : findingGaps.length > 0
                ? "Some may be missing"
                : "None has been raised"
          }
          link="findings"
        />
        <Tile
          title="Denials in 24 hours"
          value={blocked + passed}
          tone="plain"
          note={`${blocked} blocked, ${count(passed, "warning")}`}
          link="denials"
        />
      </div>
      <Matrix overview={overview} />
    </>
  );
}

function Tile({
  title,
  value,
  note,
  tone,
  link,
}: {
  title: string;
  value: number;
  note: string;
  tone: Tone;
  link?: string;
}): JSX.Element {
  const content = (
    <>
      <span class="faint">{title}</span>
      <strong>{value.toLocaleString("en")}</strong>
      <span class={`pulse ${tone}`}>{note}</span>
    </>
  );
  return link ? (
    <a class="card tile" href={linkTo(link)}>
      {content}
    </a>
  ) : (
    <div class="card tile">{content}</div>
  );
}

function FirstSteps({ overview: { rows, clusters } }: { overview: Overview }): JSX.Element {
  const steps = [
    { title: "Add a cluster", isDone: clusters.length > 0, how: "hallpass cluster add NAME" },
    {
      title: "Install its agent",
      isDone: clusters.some(({ state }) => state !== "never reported"),
      how: "helm install hallpass infra/chart …   # docs/helm.md has the options",
    },
    {
      title: "Write an allowlist, and upload it to your source's bucket",
      isDone: rows.length > 0,
      how: "hallpass generate daemonset.yaml > allowlist.yaml",
    },
  ];
  return (
    <section class="card steps">
      <h2>Nothing has a pass yet</h2>
      <p class="faint">This page fills in by itself as you go.</p>
      <ol>
        {steps.map(({ title, isDone, how }) => (
          <li key={title} class={isDone ? "done" : undefined}>
            <strong>{title}</strong> {isDone ? <span class="badge good">done</span> : <pre>{how}</pre>}
          </li>
        ))}
      </ol>
      <p>Then name the file in an AllowlistSynchronizer in each cluster that should have it.</p>
    </section>
  );
}
