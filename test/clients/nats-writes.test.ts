import { NatsError } from "nats";
import { expect, onTestFinished, test, vi } from "vitest";
import { publish } from "../../clients/nats/bus.ts";
import { refuseOldCluster } from "../../clients/nats/server-version.ts";

test.each(["2.9.25", "2.10.4", "2.10.26", "unknown"])("NATS %s is refused only in a cluster", (version) => {
  expect(() => refuseOldCluster({ server_name: "n1", version })).not.toThrow();
  expect(() => refuseOldCluster({ server_name: "n1", version, cluster: "it" })).toThrow(`n1 is version ${version}`);
});

test.each(["2.10.27", "2.10.100", "2.11.0-RC.1", "3.0.0"])("a cluster of NATS %s is accepted", (version) => {
  expect(() => refuseOldCluster({ server_name: "n1", version, cluster: "it" })).not.toThrow();
});

test("a server that has not said what it is gets no write", () => {
  expect(() => refuseOldCluster(undefined)).toThrow("the connection to NATS is down");
});

test.each([10158, 10164])("a write that error %i never stops turning away fails, to be retried", async (code) => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const jetStream = {
    publish: vi.fn(async () => {
      vi.advanceTimersByTime(4000);
      throw Object.assign(new NatsError("in flight", "400"), { api_error: { err_code: code } });
    }),
  };
  await expect(publish(jetStream, "subject", Buffer.of(1))).rejects.toMatchObject({ code: "unavailable" });
  expect(jetStream.publish).toHaveBeenCalledTimes(3);
});
