import { rmSync } from "node:fs";
import { sha256 } from "../../../../rules/catalog/keys.ts";
import { silentAfterMs } from "../../../../schemas/records/reports.ts";
import { outputOf } from "../../command.ts";
import { becomes, ended, same } from "./checks.ts";
import { fileOf, podOf } from "./fleet.ts";
import type { Mishap, Mishaps } from "./mishap.ts";

// Commands that could pass for a success.

export const commandMishaps: Mishaps = (fleet) => {
  const { run } = fleet;
  const isAdmitted = () => fleet.admits(podOf("unused"));

  /** The cluster leaves the fleet afterwards, so that it cannot be the cause of a later exit status. */
  const revokingWith = (cluster: string, state: string, prepare: () => Promise<unknown>): Mishap => ({
    name: `revoke and --lift, with a cluster ${state}`,
    prepare,
    async inflict() {
      for (const [options, admitted] of [
        [["--reason", "a mishap"], false],
        [["--lift"], true],
      ] as const) {
        ended(await run("revoke", "unused", ...options), 1, `${cluster} (${state})`);
        await becomes("unused is admitted", isAdmitted, admitted);
      }
    },
    mend: () => outputOf(run("cluster", "remove", cluster)),
  });

  let stray: string;
  return [
    {
      name: "revoke, with the hash of a file",
      async inflict() {
        const result = await run("revoke", `sha256:${sha256(fileOf("unused"))}`, "--reason", "a mishap");
        ended(result, 2, "Nothing was revoked", "hallpass revoke unused --reason");
      },
      inspect: async () => same("the revocations", (await fleet.status()).revocations, []),
    },
    {
      name: "status --wait, for a file that nobody asks for",
      async inflict() {
        stray = fleet.upload("production/stray.yaml", fileOf("stray"));
        ended(await run("status", "--wait", stray, "--cluster", "prod", "--timeout", "30s"), 1, "none asks for it");
      },
      mend: async () => rmSync(stray),
    },
    revokingWith("edge", "silent", () =>
      becomes("edge's state", () => fleet.stateOf("edge"), "silent", 2 * silentAfterMs),
    ),
    revokingWith("new", "never reported", () => outputOf(run("cluster", "add", "new", "--group", "production"))),
  ];
};
