import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type InventoryAnswer, pageRoutes } from "../../../schemas/output/page.ts";
import { useAnswer } from "./data.ts";
import { Badge, count, Empty, Notice, Search, usePages, Workload } from "./parts.tsx";

const typingMs = 150;

export function Inventory(): JSX.Element {
  const [[typed, setTyped], [q, setQuery]] = [useState(""), useState("")];
  useEffect(() => {
    const timer = setTimeout(setQuery, typingMs, typed);
    return () => clearTimeout(timer);
  }, [typed]);
  const { answer, error } = useAnswer<InventoryAnswer>(pageRoutes.inventory, { q });
  const { shown, pager } = usePages(answer?.hits ?? [], 20, "program");
  return (
    <>
      <Notice>{error}</Notice>
      <section class="card">
        <div class="toolbar">
          <h2>What runs inside the fleet's pods</h2>
          <Search label="Module, image or workload" value={typed} onChange={setTyped} />
        </div>
        {!answer && <Empty title="Reading the inventory…" />}
        {answer?.nodes === 0 && (
          <Empty title="No node has reported">
            <p>
              Node agents are off by default. Set <code>node.enabled=true</code> in the chart, or try{" "}
              <code>npm start -- --node</code>.
            </p>
          </Empty>
        )}
        <ul class="items">
          {shown.map((hit) => (
            <li key={JSON.stringify(hit)}>
              <div class="headline">
                <Workload of={hit.workload} />
                {hit.container && <code>{hit.container}</code>}
                {hit.allowlists.map((name) => (
                  <Badge key={name} tone="info">
                    {name}
                  </Badge>
                ))}
                <span class="aside">
                  {hit.cluster} · {count(hit.pods, "pod")}
                </span>
              </div>
              <p>
                {hit.program} {hit.image && <span class="faint">in {hit.image}</span>}
              </p>
              {hit.modules.length > 0 && <pre>{hit.modules.join("\n")}</pre>}
            </li>
          ))}
        </ul>
        {answer && answer.nodes > 0 && (
          <div class="toolbar foot">
            <span class="legend" role="status">
              {count(answer.total, "program")} on {count(answer.nodes, "node")}
              {answer.total > answer.hits.length && `. These are the first ${answer.hits.length}`}
            </span>
            {pager}
          </div>
        )}
      </section>
    </>
  );
}
