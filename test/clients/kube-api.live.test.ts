import { afterAll, expect, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { cluster, describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(cluster, "a real API server", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("deletes an object only at the version that was seen, and the connection stays usable", async () => {
    const api = new KubeApi({ kubeconfig: await controlPlaneFor(workspace) });
    const secrets = { ...resources.secrets, namespace: "default" };
    const write = async (text, version) =>
      (await api.put(secrets, { metadata: { name: "it" }, stringData: { text } }, version)).metadata.resourceVersion;
    const stale = await write("first");
    const current = await write("second", stale);

    await expect(api.delete(secrets, "it", stale)).rejects.toMatchObject({ status: 409 });
    expect(await api.get(secrets, "it")).toBeDefined();
    await api.delete(secrets, "it", current);
    expect(await api.get(secrets, "it")).toBeUndefined();
    api.close();
  });
});
