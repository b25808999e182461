import { issueCertificate } from "../../../../clients/tls/certificates.ts";
import { layout } from "../../../../infra/operator/layout.ts";
import { loopback } from "../../../../infra/processes/ports.ts";
import { messageOf } from "../../../../schemas/errors.ts";
import { unitMs } from "../../../../schemas/time.ts";
import { outputOf } from "../../command.ts";
import { flood, floodsOn } from "../../small-nats.ts";
import { becomes, ended, eventually, same } from "./checks.ts";
import { natsStorageBytes, podOf } from "./fleet.ts";
import type { Mishaps } from "./mishap.ts";

/** Nothing mends the flood, so these come last. */
export const natsMishaps: Mishaps = (fleet) => {
  const daysLeft = async () => (await fleet.metric("nats_certificate_expiry_seconds")) / 86_400;
  return [
    {
      name: "NATS's certificate nears its end",
      async prepare() {
        same("certificates in status", (await fleet.status()).certificates, []);
        const authority = { certificate: fleet.read(layout.authority), key: fleet.read(layout.authorityKey) };
        const { certificate, key } = await issueCertificate(authority, [loopback], 10 * unitMs.m);
        fleet.write(layout.serverCertificate, certificate);
        fleet.write(layout.serverKey, key);
      },
      async inflict() {
        await fleet.restartNats();
        await eventually(async () => ended(await fleet.run("status"), 0, "certificate of NATS", "keys renew-tls"));
        await becomes("the metric's days, rounded up", async () => Math.ceil(await daysLeft()), 1);
      },
      async mend() {
        await outputOf(fleet.run("keys", "renew-tls"));
        await fleet.restartNats();
        await becomes("certificates in status", async () => (await fleet.status()).certificates, []);
        await becomes("the metric is above the alert's 30 days", async () => (await daysLeft()) > 30, true);
      },
    },
    {
      name: "NATS's storage is flooded",
      async prepare() {
        const { reports, catalog, ...floods } = await floodsOn(await fleet.connect());
        const refusals = [];
        for (const send of Object.values(floods)) refusals.push(await flood(send, natsStorageBytes));
        const namesTheDisk = refusals.filter(Boolean).map((it) => messageOf(it).includes("NATS's disk"));
        same("the refusals name the disk", namesTheDisk, [true]);
      },
      async inflict() {
        await fleet.install("flooded");
        const result = await fleet.run("revoke", "flooded", "--reason", "a mishap", "--timeout", "30s");
        same("flooded is admitted", await fleet.admits(podOf("flooded")), false);
        ended(result, 0, "Every cluster has confirmed");
      },
    },
  ];
};
