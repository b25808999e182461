import { NatsError } from "nats";
import { expect, test, vi } from "vitest";
import { publish } from "../../clients/nats/bus.ts";
import { refuseOldCluster } from "../../clients/nats/server-version.ts";
import { FakeClock } from "../support/fake-clock.ts";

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
  const clock = new FakeClock();
  const inFlight = Object.assign(new NatsError("in flight", "400"), { api_error: { err_code: code } });
  const jetStream = { publish: vi.fn(() => Promise.reject(inFlight)) };
  const failed = vi.fn();
  publish(jetStream, "subject", Buffer.of(1), {}, clock).catch(failed);
  await clock.advance(10_000);
  expect(failed).not.toHaveBeenCalled();
  await clock.advance(250);
  expect(failed.mock.calls).toMatchObject([[{ code: "unavailable", cause: inFlight }]]);
});

test("a write that fails for another reason is not sent again", async () => {
  const jetStream = { publish: vi.fn(() => Promise.reject(new Error("no responders"))) };
  await expect(publish(jetStream, "subject", Buffer.of(1), {}, new FakeClock())).rejects.toThrow("no responders");
  expect(jetStream.publish).toHaveBeenCalledOnce();
});
