import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { DenialHistory } from "../../../schemas/output/page.ts";
import { unitMs } from "../../../schemas/time.ts";
import { Ago, Badge, count, Empty, includes, Search, usePages, Workload } from "./parts.tsx";

const spans = [
  { title: "24 hours", bars: 24, hoursEach: 1 },
  { title: "7 days", bars: 28, hoursEach: 6 },
] as const;
type Span = (typeof spans)[number];

export function Denials({ history: { hours, latest } }: { history: DenialHistory }): JSX.Element {
  const [[span, setSpan], [query, setQuery]] = [useState<Span>(spans[0]), useState("")];
  const matching = latest.filter(({ cluster, workload, closest, differences }) =>
    includes([cluster, workload.namespace, workload.name, closest, ...differences].join(" "), query),
  );
  const { shown, pager } = usePages(matching, 20, "denial");
  return (
    <>
      <section class="card">
        <div class="toolbar">
          <h2>Denials over time</h2>
          <span class="legend">
            <span>
              <i class="swatch bad" />
              blocked
            </span>
            <span>
              <i class="swatch warn" />
              let through, in warn or audit
            </span>
          </span>
          <span class="choice">
            {spans.map((it) => (
              <button key={it.title} type="button" aria-pressed={it === span} onClick={() => setSpan(it)}>
                {it.title}
              </button>
            ))}
          </span>
        </div>
        <Chart hours={hours} span={span} />
      </section>
      <section class="card">
        <div class="toolbar">
          <h2>The latest, and how each differs</h2>
          <Search label="Filter denials" value={query} onChange={setQuery} />
        </div>
        {shown.length === 0 && (
          <Empty title={latest.length > 0 ? "Nothing matches" : "Nothing has been denied in the last 7 days"} />
        )}
        <ul class="items">
          {shown.map((it) => (
            <li key={JSON.stringify([it.cluster, it.workload, it.mode, it.needs, it.differences])}>
              <div class="headline">
                <Badge tone={it.mode === "enforce" ? "bad" : "warn"}>
                  {it.mode === "enforce" ? "Blocked" : `Let through (${it.mode})`}
                </Badge>
                <Workload of={it.workload} />
                <span class="aside">
                  {it.count > 1 && `${count(it.count, "time")} · `}
                  {it.cluster} · <Ago time={it.lastAt} />
                </span>
              </div>
              <p class="faint">
                It needs {it.needs.join(", ")}.{" "}
                {it.closest ? (
                  <>
                    The closest allowlist is <strong>{it.closest}</strong>:
                  </>
                ) : (
                  "No allowlist is close."
                )}
              </p>
              {it.differences.length > 0 && <pre>{it.differences.join("\n")}</pre>}
            </li>
          ))}
        </ul>
        {pager && <div class="toolbar foot">{pager}</div>}
      </section>
    </>
  );
}

function Chart({ hours, span: { bars, hoursEach } }: { hours: DenialHistory["hours"]; span: Span }): JSX.Element {
  const first = Math.floor(Date.now() / unitMs.h) + 1 - bars * hoursEach;
  const columns = Array.from({ length: bars }, (_, at) => {
    const start = first + at * hoursEach;
    const within = hours.filter(({ hour }) => hour >= start && hour < start + hoursEach);
    const when = new Date(start * unitMs.h).toLocaleString(undefined, {
      weekday: hoursEach > 1 ? "short" : undefined,
      hour: "numeric",
      minute: "2-digit",
    });
    return {
      start,
      when,
      blocked: within.reduce((sum, it) => sum + it.blocked, 0),
      passed: within.reduce((sum, it) => sum + it.passed, 0),
    };
  });
  const top = Math.max(1, ...columns.map(({ blocked, passed }) => blocked + passed));
  return (
    <ol class="columns" aria-label="Denials over time">
      {columns.map(({ start, when, blocked, passed }, at) => {
        const words = `From ${when}: ${blocked} blocked, ${passed} let through`;
        return (
          <li key={start} title={words}>
            <span class="unseen">{words}</span>
            <span class="column" aria-hidden="true">
              {blocked + passed > 0 && <b>{blocked + passed}</b>}
              {passed > 0 && <i class="warn" style={{ height: `${(85 * passed) / top}%` }} />}
              {blocked > 0 && <i class="bad" style={{ height: `${(85 * blocked) / top}%` }} />}
            </span>
            <span class="tick" aria-hidden="true">
              {at % 4 === 3 && when}
            </span>
          </li>
        );
      })}
    </ol>
  );
}
