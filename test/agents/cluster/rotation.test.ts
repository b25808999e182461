import { describe, expect, onTestFinished, test } from "vitest";
import { certificateSecret, certificatesIn } from "../../../agents/cluster/serving/own.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { createAuthority, issueCertificate } from "../../../clients/tls/certificates.ts";
import { gatewayObjects } from "../../../schemas/records/cluster-state.ts";
import { unitMs } from "../../../schemas/time.ts";
import { FakeCluster, inHallpass } from "../../support/fake-cluster.ts";
import { Scratch } from "../../support/scratch.ts";

const [secrets, configMaps] = [inHallpass(resources.secrets), inHallpass(resources.configMaps)];

/** Where each role keeps its certificates, and where its callers find whom to trust. */
const roles = {
  admission: {
    secret: certificateSecret,
    bundle: [resources.webhooks, "hallpass"],
    read: ({ webhooks }) => atob(webhooks?.[0].clientConfig.caBundle ?? ""),
  },
  gateway: {
    secret: gatewayObjects.secret,
    bundle: [configMaps, gatewayObjects.bundle],
    read: ({ data }) => data?.["ca.crt"] ?? "",
  },
};

function installed(role: string) {
  const [it, { secret, bundle, read }] = [new FakeCluster(), roles[role]];
  it.api.apply(bundle[0], { metadata: { name: bundle[1] } });
  return {
    it,
    trusted: () => read(it.api.get(...bundle)),
    stored: () => certificatesIn(it.api.get(secrets, secret)).map(({ certificate }) => certificate),
  };
}

describe.each(["admission", "gateway"])("%s's own certificate", (role) => {
  /** A certificate is renewed after 40 s, and served 10 s after it is trusted. */
  async function twoReplicas() {
    const cluster = installed(role);
    const start = (name) => cluster.it.start(name, [role], { [role]: { certificateLifetime: "80s" } });
    const [a, b] = [await start("a"), await start("b")];
    return { ...cluster, a, b, start, served: () => [a.served(), b.served()] };
  }

  test("is made, published, and only later served, and the old one is trusted until it expires", async () => {
    const { it, served, stored, trusted } = await twoReplicas();
    const [first] = stored();
    await it.advance(39_000);
    expect([served(), trusted()]).toEqual([[first, first], first]);

    await it.advance(10_000);
    const [, second] = stored();
    expect([served(), trusted()]).toEqual([[first, first], first + second]);
    await it.advance(2000);
    expect(served()).toEqual([second, second]);

    await it.advance(28_000);
    expect(trusted()).toBe(first + second);
    await it.advance(1500);
    expect([trusted().includes(first), stored()[0]]).toEqual([false, second]);
  });

  test("is not served for as long as it cannot be published", async () => {
    const { it, served, stored } = await twoReplicas();
    const restore = it.api.fail(/put (validating|configmaps)/);
    await it.advance(60_000);
    const [first, second] = stored();
    restore();
    await it.advance(9000);
    expect(served()).toEqual([first, first]);
    await it.advance(7000);
    expect(served()).toEqual([second, second]);
  });

  test("is always trusted when served, through the loss of its Secret and of the leader", async () => {
    const { it, a, b, trusted } = await twoReplicas();
    const seen = new Set();
    for (let second = 0; second < 110; second++, await it.advance(1000)) {
      if (second === 45) it.api.delete(secrets, roles[role].secret);
      if (second === 75) await a.kill();
      expect(trusted()).toContain(b.served());
      seen.add(b.served());
    }
    expect(seen.size).toBe(3);
  });

  test("gets its Secret back as it was", async () => {
    const { it, stored } = await twoReplicas();
    const before = stored();
    it.api.delete(secrets, roles[role].secret);
    await it.advance();
    expect([before.length, stored()]).toEqual([1, before]);
  });
});

describe("mounted files", async () => {
  async function issued(authority) {
    return { ...(await issueCertificate(authority, ["a"], unitMs.d)), ca: authority.certificate };
  }
  const authority = await createAuthority("first", unitMs.d);
  const [first, renewed] = [await issued(authority), await issued(authority)];
  const foreign = await issued(await createAuthority("second", unitMs.d));

  async function mounting(pems) {
    const [cluster, folder] = [installed("admission"), new Scratch()];
    onTestFinished(() => folder.remove());
    const mount = (files) => Object.entries(files).map(([name, pem]) => [name, folder.write(name, pem)]);
    const settings = { admission: Object.fromEntries(mount(pems)), intervals: { lease: "1m", resync: "10s" } };
    return { ...cluster, mount, agent: await cluster.it.start("a", ["admission"], settings) };
  }

  test("are served and followed, and half a renewal is not", async () => {
    const { it, agent, mount, stored, trusted } = await mounting(first);
    expect([agent.served(), trusted(), stored()]).toEqual([first.certificate, first.ca, []]);

    mount({ certificate: renewed.certificate });
    await it.advance(10_000);
    expect(agent.served()).toBe(first.certificate);
    expect(agent.warnings).toMatchObject([{ message: "the old certificate stays in use" }]);
    mount({ key: renewed.key });
    await it.advance(1000);
    expect(agent.served()).toBe(renewed.certificate);
  });

  test("from a new authority are served once it has surely been published, and the old one is dropped later", async () => {
    const { it, agent, mount, trusted } = await mounting(first);
    mount(foreign);
    await it.advance(3 * unitMs.m);
    expect([agent.served(), trusted()]).toEqual([first.certificate, first.ca + foreign.ca]);
    await it.advance(2000);
    expect(agent.served()).toBe(foreign.certificate);
    await it.advance(6 * unitMs.m + 10_000);
    expect(trusted()).toBe(foreign.ca);
  });

  test("that do not belong together stop the process as it starts", async () => {
    const { agent } = await mounting({ ...first, key: renewed.key });
    expect(agent.outcome.message).toContain("Check both files");
  });
});
