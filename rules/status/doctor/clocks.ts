import { fault, ok, span, unknown, type Verdict, warning, worstOf } from "./verdict.ts";

/** From here on `status` names it too. */
const faultMs = 30_000;
const warningMs = 5000;

export interface ClockReading {
  /** Such as "this machine". */
  whose: string;
  /** Of the reference. It is negative for a clock that is behind. */
  aheadMs: number;
  /** How far off the reading itself may be. */
  errorMs: number;
}

export function isFarOff({ aheadMs, errorMs }: Omit<ClockReading, "whose">): boolean {
  return Math.abs(aheadMs) - errorMs >= faultMs;
}

export function describeClock({ whose, aheadMs }: ClockReading, reference: string, verb = "is"): string {
  return `The clock of ${whose} ${verb} ${span(aheadMs)} ${aheadMs > 0 ? "ahead of" : "behind"} that of ${reference}.`;
}

export function judgeClocks({ reference, readings }: { reference: string; readings: ClockReading[] }): Verdict {
  if (readings.length === 0) return unknown("There is no clock to compare.", "Put the other faults right first.");
  const problems = readings.flatMap((reading) => {
    if (Math.abs(reading.aheadMs) - reading.errorMs < warningMs) return [];
    return (isFarOff(reading) ? fault : warning)(
      describeClock(reading, reference),
      "Synchronize both machines' clocks, as with NTP.",
    );
  });
  const whose = readings.map(({ whose }) => whose).join(" and ");
  return worstOf(problems, ok(`The time on ${whose} agrees with ${reference}.`));
}
