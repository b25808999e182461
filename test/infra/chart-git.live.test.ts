import { afterAll, beforeAll, expect, test } from "vitest";
import { outputOf } from "../support/command.ts";
import { chart, helmFor, initFleet } from "../support/helm.ts";
import { describeWith } from "../support/needs.ts";
import { documentsIn, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

describeWith(["helm"], "the chart's worker, with a Git source", () => {
  const scratch = new Scratch();
  const url = "https://git.example.com/a.git";
  let options: string[];

  function template(git, { gitSecret = "", ...rest } = {}) {
    const config = scratch.write(
      "worker.yaml",
      yaml({
        version: 1,
        nats: { url: "tls://a.example.com" },
        keys: {},
        sources: [
          { name: "a", folder: "a" },
          { name: "b", git },
        ],
        ...rest,
      }),
    );
    const values = [`--set-file=worker.config=${config}`, `--set=worker.gitSecret=${gitSecret}`];
    return helmFor(scratch.path("helm"))("template", "hallpass", chart, ...options, ...values);
  }
  async function render(git, rest?) {
    const objects = documentsIn(await outputOf(template(git, rest)));
    const find = (kind) => objects.find((it) => it.kind === kind && it.metadata.name === "hallpass-worker");
    const { spec, metadata } = find("Deployment").spec.template;
    return { service: find("Service"), labels: metadata.labels, volumes: spec.volumes, container: spec.containers[0] };
  }

  beforeAll(async () => {
    const { agentConfig, agentFiles, worker } = await initFleet(scratch.path("fleet"), "tls://a.example.com");
    options = [
      "--namespace=guard",
      "--set=image.repository=a.example.com/b,enforcement.mode=warn",
      ...agentConfig,
      ...agentFiles,
      ...worker,
    ];
  });
  afterAll(() => scratch.remove());

  test("has a folder for its clones, and no Service without a webhook", async () => {
    const { service, volumes, container } = await render({ url });
    expect(container.env).toEqual([{ name: "TMPDIR", value: "/var/cache/hallpass" }]);
    expect(container.volumeMounts).toContainEqual({ name: "hallpass-clones", mountPath: "/var/cache/hallpass" });
    expect(volumes).toContainEqual({ name: "hallpass-clones", emptyDir: {} });
    expect([service, container.ports, (await render(undefined)).container.env]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test.each([
    [{}, 8080],
    [{ gitWebhook: { port: 9000 } }, 9000],
    [{ gcsPush: { port: 9001 } }, 9001],
  ])("gets its files from gitSecret, and its webhooks through a Service: %j", async (listener, port) => {
    const git = { url, credentials: "./git/token", webhookSecretFile: "git/webhook", ca: "/mounted/ca.crt" };
    const { service, labels, volumes, container } = await render(git, { gitSecret: "mine", ...listener });
    const items = ["token", "webhook"].map((key) => ({ key, path: `git/${key}` }));
    expect(volumes[0].projected.sources).toContainEqual({ secret: { name: "mine", items } });
    expect(service.spec).toEqual({ selector: labels, ports: [{ name: "webhook", port, targetPort: "webhook" }] });
    expect(container.ports).toEqual([{ name: "webhook", containerPort: port }]);
  });

  test.each([
    [{ credentials: "git/token" }, "", "name it in worker.gitSecret"],
    [{}, "mine", "remove worker.gitSecret"],
    [{ credentials: "a/secret", webhookSecretFile: "b/secret" }, "mine", "one base name"],
  ])("is refused with %j and the Secret %j", async (files, gitSecret, message) => {
    expect((await template({ url, ...files }, { gitSecret })).stderr).toContain(message);
  });
});
