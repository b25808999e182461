import { expect, test } from "vitest";
import { mountedInUse, mountedToServe } from "../../../rules/certificates/rotation.ts";

test("when a mounted certificate's authority changes, whatever any replica serves is in the leader's bundle", () => {
  const minute = 60_000;
  const replica = (learnsAt) => (now) => [
    { ca: "old", seenAt: 0 },
    ...(now >= learnsAt ? [{ ca: "new", seenAt: learnsAt }] : []),
  ];
  const [early, late] = [replica(60 * minute), replica(62 * minute)];
  for (let now = 59 * minute; now < 80 * minute; now += 10_000) {
    for (const [leader, other] of [
      [early, late],
      [late, early],
    ]) {
      expect(mountedInUse(leader(now), now).map(({ ca }) => ca)).toContain(mountedToServe(other(now), now).ca);
    }
  }
  expect([
    mountedToServe(late(80 * minute), 80 * minute).ca,
    mountedInUse(late(80 * minute), 80 * minute).length,
  ]).toEqual(["new", 1]);
});
