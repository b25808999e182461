import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type CellState, cellCodes, type Overview, pageRoutes, type Row } from "../../../schemas/output/page.ts";
import type { Installation } from "../../../schemas/output/status.ts";
import { linkTo, useAnswer } from "./data.ts";
import { Badge, Empty, includes, Search, usePages } from "./parts.tsx";

type Cluster = Overview["clusters"][number] & { at: number };

/** Each has a sign as well as a colour. */
const looks: { state: CellState; sign: string; words: string }[] = [
  { state: "installed", sign: "✓", words: "installed" },
  { state: "pending", sign: "…", words: "pending" },
  { state: "stale", sign: "!", words: "stale" },
  { state: "failed", sign: "×", words: "failed" },
  { state: "removing", sign: "–", words: "being removed" },
  { state: "absent", sign: "", words: "not asked for" },
  { state: "loading", sign: "?", words: "not read yet" },
];
const lookOf = new Map<string, (typeof looks)[number]>(looks.map((it) => [cellCodes[it.state], it]));
const trouble = /[psfr]/g;
const moves: Record<string, [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

const waits = ["delayed", "awaiting approval"];

export function hasTrouble({ flag, cells }: Row): boolean {
  return flag !== null || cells.search(trouble) >= 0;
}

const idOf = ({ source, path, name }: Row) => `${source}/${path} ${name}`;

/** Allowlists against clusters, a page at a time. Whatever needs a look comes first. */
export function Matrix({ overview }: { overview: Overview }): JSX.Element {
  const [[rowQuery, setRowQuery], [clusterQuery, setClusterQuery]] = [useState(""), useState("")];
  const [chosen, choose] = useState<{ row: string; cluster: string }>();
  // While the reader is in the table, a square must not move from under them.
  const [held, hold] = useState<Overview>();
  const ordered = useMemo(() => inOrderOf(overview, troubleFirst(held ?? overview)), [overview, held]);
  const rows = usePages(
    ordered.rows.filter((it) => includes(idOf(it), rowQuery)),
    20,
    "allowlist",
  );
  const clusters = usePages(
    ordered.clusters.filter((it) => includes(`${it.name} ${it.group ?? ""}`, clusterQuery)),
    24,
    "cluster",
  );
  const [row, cluster] = [
    rows.shown.find((it) => idOf(it) === chosen?.row),
    clusters.shown.find(({ name }) => name === chosen?.cluster),
  ];
  const isTabStop = (down: number, across: number) =>
    row && cluster ? rows.shown[down] === row && clusters.shown[across] === cluster : down + across === 0;

  return (
    <section class="card">
      <div class="toolbar">
        <h2>Allowlists in each cluster</h2>
        <Search label="Find an allowlist" value={rowQuery} onChange={setRowQuery} />
        <Search label="Find a cluster or group" value={clusterQuery} onChange={setClusterQuery} />
      </div>
      {rows.shown.length * clusters.shown.length === 0 ? (
        <Empty title="Nothing has that name" />
      ) : (
        <div class="scroll">
          <table
            class={`matrix ${clusters.shown.length > 6 ? "crowded" : ""}`}
            onKeyDown={moveFocus}
            onFocusIn={() => hold(held ?? overview)}
            onFocusOut={({ currentTarget, relatedTarget }) =>
              (relatedTarget instanceof Node && currentTarget.contains(relatedTarget)) || hold(undefined)
            }
          >
            <thead>
              <tr>
                <th scope="col">Allowlist</th>
                <th scope="col">In sync</th>
                {clusters.shown.map(({ name, state }) => (
                  <th
                    key={name}
                    scope="col"
                    class={`cluster ${state === "reporting" ? "" : "quiet"}`}
                    title={`${name}: ${state}`}
                  >
                    <span>{name}</span>
                  </th>
                ))}
                <td />
              </tr>
            </thead>
            <tbody>
              {rows.shown.map((it, down) => (
                <tr key={idOf(it)}>
                  <th scope="row" title={`${it.source}/${it.path}`}>
                    {it.name} {it.flag && <Badge tone={waits.includes(it.flag) ? "warn" : "bad"}>{it.flag}</Badge>}
                  </th>
                  <td>
                    <Share cells={it.cells} />
                  </td>
                  {clusters.shown.map(({ name, at, state }, across) => {
                    const look = lookOf.get(it.cells[at] ?? "");
                    const label = `${it.name} in ${name}: ${look?.words}${state === "silent" ? ", when last heard" : ""}`;
                    const pick = () => choose({ row: idOf(it), cluster: name });
                    return (
                      <td key={name} class="square">
                        <button
                          type="button"
                          class={`cell ${look?.state} ${state === "silent" ? "old" : ""}`}
                          aria-label={label}
                          title={label}
                          aria-pressed={it === row && name === cluster?.name}
                          tabIndex={isTabStop(down, across) ? 0 : -1}
                          onFocus={pick}
                          onClick={pick}
                        >
                          {look?.sign}
                        </button>
                      </td>
                    );
                  })}
                  <td />
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      <div class="detail" aria-live="polite">
        {row && cluster ? (
          <Detail key={idOf(row) + cluster.name} row={row} cluster={cluster} />
        ) : (
          <span class="faint">Choose a square for its details. The arrow keys move between squares.</span>
        )}
      </div>
      <div class="toolbar foot">
        <span class="legend">
          {looks.slice(0, -1).map(({ state, sign, words }) => (
            <span key={state}>
              <i class={`cell ${state}`}>{sign}</i>
              {words}
            </span>
          ))}
        </span>
        {rows.pager}
        {clusters.pager}
      </div>
    </section>
  );
}

function troubleFirst({ rows, clusters }: Overview): { rows: Row[]; clusters: Cluster[] } {
  const troubled = new Set(rows.filter(hasTrouble));
  const behind = new Set<number>();
  for (const { cells } of troubled) for (const { index } of cells.matchAll(trouble)) behind.add(index);
  const rank = ({ at, state, problem }: Cluster) =>
    behind.has(at) || problem ? 0 : state === "silent" ? 1 : state === "reporting" ? 2 : 3;
  return {
    rows: [...troubled, ...rows.filter((it) => !troubled.has(it))],
    clusters: clusters.map((it, at) => ({ ...it, at })).sort((a, b) => rank(a) - rank(b)),
  };
}

function inOrderOf({ rows, clusters }: Overview, order: ReturnType<typeof troubleFirst>): typeof order {
  function like<T>(items: T[], model: T[], keyOf: (item: T) => string): T[] {
    const ranks = new Map(model.map((it, rank) => [keyOf(it), rank]));
    return items.toSorted((a, b) => (ranks.get(keyOf(a)) ?? model.length) - (ranks.get(keyOf(b)) ?? model.length));
  }
  return {
    rows: like(rows, order.rows, idOf),
    clusters: like(
      clusters.map((it, at) => ({ ...it, at })),
      order.clusters,
      ({ name }) => name,
    ),
  };
}

function moveFocus(event: KeyboardEvent): void {
  const [move, cell] = [moves[event.key], event.target instanceof Element ? event.target.closest("td") : null];
  const line = cell?.parentElement;
  if (!move || !cell || !(line instanceof HTMLTableRowElement)) return;
  event.preventDefault();
  line
    .closest("table")
    ?.rows[line.rowIndex + move[0]]?.cells[cell.cellIndex + move[1]]?.querySelector("button")
    ?.focus();
}

/** Of all the clusters that have the file or should, and not only those in view. */
function Share({ cells }: { cells: string }): JSX.Element {
  const [installed, behind] = [cells.split(cellCodes.installed).length - 1, cells.match(trouble)?.length ?? 0];
  if (installed + behind === 0) return <span class="faint">nowhere</span>;
  return (
    <span class="share">
      <span class="stack">
        <i class="good" style={{ flexGrow: installed }} />
        {behind > 0 && <i class="warn" style={{ flexGrow: behind }} />}
      </span>
      {installed}/{installed + behind}
    </span>
  );
}

function Detail({
  row: { name, source, path, notes, approvals, cells },
  cluster,
}: {
  row: Row;
  cluster: Cluster;
}): JSX.Element {
  const { answer } = useAnswer<Installation | null>(pageRoutes.installation, { source, path, cluster: cluster.name });
  const facts = [
    answer?.generation && `Generation ${answer.generation} is in force.`,
    answer?.heldUntil && `An earlier version is held for its workloads until ${answer.heldUntil}.`,
    cluster.state !== "reporting" &&
      `The cluster ${cluster.state === "silent" ? "has fallen silent" : "has never reported"}.`,
    answer?.error,
    cluster.problem,
    ...notes,
    ...approvals,
  ];
  return (
    <>
      <p>
        <strong>{name}</strong> in <strong>{cluster.name}</strong>: {lookOf.get(cells[cluster.at] ?? "")?.words}.{" "}
        <span class="faint">
          From {source}/{path}.
        </span>{" "}
        {name !== path && <a href={linkTo("privileges", { name, source, path })}>What it grants</a>}
      </p>
      {facts.map((fact) => fact && <p key={fact}>{fact}</p>)}
    </>
  );
}
