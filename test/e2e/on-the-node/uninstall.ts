import { expect, test } from "vitest";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { denialIn } from "../../support/cluster.ts";
import type { Rig } from "../../support/node/rig.ts";
import { pod } from "../../support/objects.ts";

export function uninstall(rig: Rig) {
  test("an uninstall leaves no webhook", async () => {
    await rig.helm("uninstall", "hallpass");
    expect(await rig.api.get(resources.webhooks, "hallpass")).toBeUndefined();
    await expect.poll(() => denialIn(rig.api, pod()).catch(messageOf)).toBeUndefined();
  });
}
