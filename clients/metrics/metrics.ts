import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";

/** One process's Prometheus metrics. Names get the prefix `hallpass_`. */
export class Metrics {
  readonly #registry = new Registry();

  /** Adds memory, CPU and the event loop's delay. */
  withProcess(): this {
    collectDefaultMetrics({ register: this.#registry });
    return this;
  }

  /** Returns what adds to it, given its labels' values in order. An alert can see the first rise only of a series in `known`. */
  counter(
    name: string,
    help: string,
    labelNames: string[] = [],
    known: string[][] = [],
  ): (...labels: string[]) => void {
    const counter = new Counter({ ...this.#named(name, help), labelNames });
    for (const labels of known) counter.labels(...labels).inc(0);
    return (...labels) => counter.labels(...labels).inc();
  }

  histogram(name: string, help: string, buckets: number[]): (value: number) => void {
    const histogram = new Histogram({ ...this.#named(name, help), buckets });
    return (value) => histogram.observe(value);
  }

  /** A value that is read at each scrape. With `label`, `read` gives one for each of that label's values. */
  gauge(name: string, help: string, read: () => number | Record<string, number>, label?: string): void {
    const Kind = name.endsWith("_total") ? Counter : Gauge;
    const metric = new Kind({
      ...this.#named(name, help),
      labelNames: label ? [label] : [],
      collect() {
        const values = read();
        metric.reset();
        if (typeof values === "number") metric.inc(values);
        else for (const [key, value] of Object.entries(values)) metric.inc({ [label ?? ""]: key }, value);
      },
    });
  }

  async scrape(): Promise<{ type: string; text: string }> {
    return { type: this.#registry.contentType, text: await this.#registry.metrics() };
  }

  #named(name: string, help: string) {
    return { name: `hallpass_${name}`, help, registers: [this.#registry] };
  }
}
