import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { cluster, describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(cluster, "a real API server", () => {
  const workspace = testWorkspace();
  let kubeconfig: string;
  beforeAll(async () => {
    kubeconfig = await controlPlaneFor(workspace);
  });
  afterAll(() => workspace.close());

  test.each([86_400_000, -86_400_000])("tells its time to a machine whose clock is %i ms ahead", async (aheadMs) => {
    const [api, realNow] = [new KubeApi({ kubeconfig }), Date.now];
    const skew = vi.spyOn(Date, "now").mockImplementation(() => realNow() + aheadMs);
    onTestFinished(() => skew.mockRestore());
    await api.call({ path: "/version" });
    expect(Math.round((api.clock.now() - realNow()) / 60_000)).toBeCloseTo(0);
    api.close();
  });

  test("deletes an object only at the version that was seen, and the connection stays usable", async () => {
    const api = new KubeApi({ kubeconfig });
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
