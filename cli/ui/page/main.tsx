import { type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Overview } from "../../../schemas/output/page.ts";
import { linkTo, useOverview, usePlace } from "./data.ts";
import { Denials } from "./denials.tsx";
import { Findings } from "./findings.tsx";
import { Fleet } from "./fleet.tsx";
import { Inventory } from "./inventory.tsx";
import { Empty, Notice } from "./parts.tsx";
import { Privileges } from "./privileges.tsx";
import "./style/theme.css";
import "./style/layout.css";
import "./style/charts.css";

interface View {
  id: string;
  title: string;
  show(overview: Overview, query: URLSearchParams): JSX.Element;
}

const home: View = { id: "fleet", title: "Fleet", show: (overview) => <Fleet overview={overview} /> };
const views: View[] = [
  home,
  { id: "findings", title: "Findings", show: (overview) => <Findings overview={overview} /> },
  { id: "denials", title: "Denials", show: ({ denials }) => <Denials history={denials} /> },
  { id: "privileges", title: "Privileges", show: (_, query) => <Privileges query={query} /> },
  { id: "inventory", title: "Inventory", show: () => <Inventory /> },
];

function Page(): JSX.Element {
  const [{ overview, isLive }, { view: id, query }] = [useOverview(), usePlace()];
  const [view, main] = [views.find((it) => it.id === id) ?? home, useRef<HTMLElement>(null)];
  useEffect(() => {
    document.title = `${view.title} · Hallpass`;
  }, [view]);
  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header>
        <span class="brand">
          <img src="/icon.svg" alt="" width="24" height="24" />
          Hallpass
        </span>
        <nav aria-label="Views">
          {views.map((it) => (
            <a key={it.id} href={linkTo(it.id)} aria-current={it === view ? "page" : undefined}>
              {it.title}
              {it.id === "findings" && overview?.findingCount ? (
                <span class="tally">{overview.findingCount}</span>
              ) : null}
            </a>
          ))}
        </nav>
        <span class={`pulse ${isLive ? "good" : "bad"}`} role="status">
          {isLive ? "Live" : "Disconnected"}
        </span>
        <ThemeChoice />
      </header>
      <main ref={main} tabIndex={-1}>
        <h1 class="unseen">{view.title}</h1>
        <Notice>
          {!isLive && "This page is out of date: hallpass ui has stopped. It will catch up when that runs again."}
        </Notice>
        {overview?.problems.map((problem) => (
          <Notice key={problem}>{problem}</Notice>
        ))}
        {overview && overview.progress !== "nothing" ? (
          view.show(overview, query)
        ) : (
          <Empty title="Reading the fleet…" />
        )}
      </main>
    </>
  );
}

function ThemeChoice(): JSX.Element {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "system");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

render(<Page />, document.body);
