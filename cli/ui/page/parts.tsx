import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { WorkloadRef } from "../../../schemas/records/workload-summary.ts";
import { formatDuration } from "../../../schemas/time.ts";

// The small pieces that the views share.

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

export function Notice({ children }: { children: ComponentChildren }): JSX.Element | null {
  return children ? (
    <p class="notice" role="alert">
      {children}
    </p>
  ) : null;
}

export function Ago({ time }: { time: string }): JSX.Element {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return (
    <time dateTime={time} title={time}>
      {seconds < 120 ? "just now" : `${formatDuration(seconds)} ago`}
    </time>
  );
}

export function Workload({ of: { kind, namespace, name } }: { of: WorkloadRef }): JSX.Element {
  return (
    <span class="workload">
      <span class="faint">
        {kind} {namespace}/
      </span>
      <strong>{name}</strong>
    </span>
  );
}

export function Search({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange(value: string): void;
}): JSX.Element {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export function includes(text: string, query: string): boolean {
  return text.toLowerCase().includes(query.trim().toLowerCase());
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** One page of a long list, and the buttons that turn it. */
export function usePages<T>(
  items: readonly T[],
  size: number,
  noun: string,
): { shown: T[]; pager: JSX.Element | null } {
  const [wanted, setPage] = useState(0);
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(wanted, last);
  const shown = items.slice(page * size, (page + 1) * size);
  const turn = (by: number, label: string, sign: string) => {
    const isPossible = page + by >= 0 && page + by <= last;
    return (
      <button
        type="button"
        aria-label={`${label} ${noun}s`}
        aria-disabled={!isPossible}
        onClick={() => isPossible && setPage(page + by)}
      >
        {sign}
      </button>
    );
  };
  const pager = (
    <span class="pager">
      {page * size + 1}–{page * size + shown.length} of {count(items.length, noun)}
      {turn(-1, "Previous", "‹")}
      {turn(1, "Next", "›")}
    </span>
  );
  return { shown, pager: last > 0 ? pager : null };
}
