import { textAt } from "../../rules/documents/values.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { groupOf } from "../../rules/workload/api-groups.ts";
import type { CustomReading } from "../../rules/workload/custom/read.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { warn } from "../output/print.ts";

const maxNamed = 20;

/** The custom resources that were not read, or not all of which was. */
export class PassedOver {
  /** Those that may make pods. */
  readonly podMakers: string[] = [];
  readonly #countByKind = new Map<string, number>();
  readonly #withFields: string[] = [];

  /** A Rollout can have two readings: of its own template, and of one that it refers to. */
  add(resource: Record<string, unknown>, readings: readonly CustomReading[]): void {
    if (!readings.some((it) => it.isPassedOver)) return;
    const kind = `${resource.kind}.${groupOf(resource.apiVersion)}`;
    const [name = "", namespace] = ["name", "namespace"].map((field) => textAt(resource, ["metadata", field]));
    const subject = describeWorkload({ kind, name, namespace });
    if (readings.some((it) => it.hidesPods)) this.podMakers.push(subject);

    const fields = unique(readings.flatMap((it) => it.unreadFields)).map((it) => printable(it));
    const extent = readings.some((it) => it.templates.length > 0) ? "partly passed over" : "passed over";
    if (fields.length > 0)
      this.#withFields.push(`${subject} is ${extent}. Not judged: ${truncateList(fields, 5).join(", ")}`);
    else this.#countByKind.set(kind, (this.#countByKind.get(kind) ?? 0) + 1);
  }

  warn(): void {
    for (const line of this.#withFields.slice(0, maxNamed)) warn(`${line}. Check its pods with --cluster`);
    const more = this.#withFields.length - maxNamed;
    if (more > 0) warn(`fields were not judged in ${pluralize(more, "more custom resource")}`);
    if (this.#countByKind.size === 0) return;
    const kinds = [...this.#countByKind].map(([kind, count]) => `${printable(kind)} (${count})`);
    warn(
      `passed over, for want of a whole pod template: ${truncateList(kinds, 100).join(", ")}. ` +
        "If they make pods, check those with --cluster",
    );
  }
}
