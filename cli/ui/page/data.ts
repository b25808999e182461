import { useEffect, useState } from "preact/hooks";
import { type Overview, pageRoutes } from "../../../schemas/output/page.ts";

const askEveryMs = 4000;

export function useOverview(): { overview: Overview | undefined; isLive: boolean } {
  const [[overview, setOverview], [isLive, setLive]] = [useState<Overview>(), useState(true)];
  useEffect(() => {
    const source = new EventSource(pageRoutes.live);
    source.onmessage = ({ data }) => {
      setOverview(JSON.parse(data));
      setLive(true);
    };
    source.onerror = () => setLive(false);
    return () => source.close();
  }, []);
  return { overview, isLive };
}

/** Asks again and again while the page is in view. The last answer stays until the next one comes. */
export function useAnswer<T>(route: string, query: Record<string, string> = {}): { answer?: T; error?: string } {
  const [result, setResult] = useState<{ answer?: T; error?: string }>({});
  const url = `${route}?${new URLSearchParams(query)}`;
  useEffect(() => {
    const ending = new AbortController();
    let timer: ReturnType<typeof setTimeout>;
    async function ask(isFirst: boolean): Promise<void> {
      try {
        const response = isFirst || !document.hidden ? await fetch(url, { signal: ending.signal }) : undefined;
        if (response && !response.ok) throw new Error(await response.text());
        if (response) setResult({ answer: await response.json() });
      } catch (error) {
        if (!ending.signal.aborted)
          setResult(({ answer }) => ({ answer, error: error instanceof Error ? error.message : String(error) }));
      }
      if (!ending.signal.aborted) timer = setTimeout(ask, askEveryMs, false);
    }
    void ask(true);
    return () => {
      ending.abort();
      clearTimeout(timer);
    };
  }, [url]);
  return result;
}

/** Where the reader is. It is kept after the `#`, so that links and the back button work. */
export function usePlace(): { view: string; query: URLSearchParams } {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [view = "", query] = hash.slice(1).split("?");
  return { view, query: new URLSearchParams(query) };
}

export function linkTo(view: string, query?: Record<string, string>): string {
  return `#${view}${query ? `?${new URLSearchParams(query)}` : ""}`;
}
