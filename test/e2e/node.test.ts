import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { certificatesIn } from "../../agents/cluster/serving/own.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { pause } from "../../clients/pause.ts";
import { commandFile } from "../../infra/local/package-root.ts";
import { installedProgram } from "../../infra/local/programs.ts";
import { gatewayObjects } from "../../schemas/cluster-state.ts";
import { messageOf } from "../../schemas/errors.ts";
import { addNamespaceTo, denialIn } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { buildGoProgram, go } from "../support/go.ts";
import { chart, helmFor, initFleet } from "../support/helm.ts";
import { busyboxImage, hallpassImage, imageBuilder } from "../support/images.ts";
import { describeWith } from "../support/needs.ts";
import { addresses } from "../support/node/network.ts";
import { cniConfig, nodeName, nodeNeeds, startTestNode } from "../support/node/test-node.ts";
import { controllerFor, pod, yaml } from "../support/objects.ts";
import { testSite } from "../support/site.ts";

/** Emulation is slow, and more so on a busy machine. */
const slowMs = 480_000;

const programsImage = "localhost/programs:test";
const hidden = ["in-the-vault", "opted-out", "on-the-host"];

describeWith(
  [...nodeNeeds, "helm", "node-24", "go"],
  "the image and the chart, on a real node that has no CNI yet",
  () => {
    const site = testSite();
    const { folder } = site;
    const namespace = "--namespace=hallpass";
    let node;
    let api;
    let helm;
    let fleet;

    const cni = pod({
      metadata: { name: "cni" },
      hostNetwork: true,
      restartPolicy: "Never",
      tolerations: [{ operator: "Exists" }],
      volumes: [{ name: "config", hostPath: { path: "/etc/cni/net.d", type: "DirectoryOrCreate" } }],
      container: {
        image: busyboxImage,
        command: ["sh", "-c", `echo '${cniConfig}' > /config/pods.conflist`],
        securityContext: { privileged: true },
        volumeMounts: [{ name: "config", mountPath: "/config" }],
      },
    });
    const kubectl = (...args) => outputOf(node.kubectl(args));
    const agents = async () =>
      JSON.parse(
        await kubectl("get", "pods", namespace, "-l", "app.kubernetes.io/component=cluster-agent", "-o", "json"),
      ).items;
    const nodeReadiness = () =>
      kubectl("get", "node", nodeName, "-o", 'jsonpath={.status.conditions[?(@.type=="Ready")].status}');
    const explainFailure = () =>
      onTestFailed(async () => {
        console.error((await node.kubectl(["get", "events", "--all-namespaces"])).stdout);
        console.error(await node.shell("tail -n 30 /var/log/pods/*/*/*.log"));
      });

    beforeAll(async () => {
      const [builder, programs] = [imageBuilder(folder.path("images")), {}];
      for (const name of ["shop", ...hidden])
        programs[name] = await buildGoProgram(folder.path(`go/${name}`), `example.com/${name}`);
      node = await startTestNode(site, [await builder.hallpass(), await builder.withPrograms(programsImage, programs)]);
      api = new KubeApi({ kubeconfig: node.kubeconfig });
      site.defer(() => api.close());
      helm = (...args) => outputOf(helmFor(folder.path("helm"), node.kubeconfig)(...args, namespace));
      await addNamespaceTo(api, "tools");

      fleet = await initFleet(folder.path("fleet"), `tls://${addresses.host}:4222`);
      const { processes } = node.network.site;
      const cwd = folder.path("fleet");
      processes.start("nats", { command: installedProgram("nats-server"), args: ["-c", "nats/server.conf"], cwd });
      processes.start("worker", { command: process.execPath, args: [commandFile, "worker"], cwd });
    }, slowMs);
    afterAll(() => site.close());

    test("the agent runs as a pod while the node is not ready, and refuses the CNI", { timeout: slowMs }, async () => {
      explainFailure();
      const [repository, tag] = hallpassImage.split(":");
      const values = {
        image: { repository, tag, pullPolicy: "Never" },
        enforcement: { mode: "enforce" },
        agent: { replicas: 1, apiServer: node.apiServer, existingSecret: "prod" },
        gateway: { hostNetwork: true, scope: { excludeNamespaces: ["vault"] } },
      };
      const options = ["--values", folder.write("values.yaml", yaml(values)), ...fleet.agentConfig];
      await kubectl("create", "namespace", "hallpass");
      await kubectl(
        "create",
        "secret",
        "generic",
        "prod",
        namespace,
        "--from-file",
        folder.path("fleet/clusters/prod"),
      );
      await helm("install", "hallpass", chart, "--wait", ...options);

      expect(await nodeReadiness()).toBe("False");
      await expect.poll(() => denialIn(api, cni)).toContain("needs an allowlist");
      expect((await node.kubectl(["create", "-f", "-"], yaml(cni))).stderr).toContain("needs an allowlist");
    });

    test("an upload makes the refused pod run, and so the node ready", { timeout: slowMs }, async () => {
      explainFailure();
      folder.write("fleet/bucket/cni/pass.yaml", await outputOf(hallpass(["generate", "-"], { input: yaml(cni) })));
      await expect.poll(() => denialIn(api, cni), { timeout: 90_000, interval: 500 }).toBeUndefined();

      await outputOf(node.kubectl(["create", "-f", "-"], yaml(cni)));
      await kubectl("wait", "--for=condition=Ready", `node/${nodeName}`, "--timeout=180s");
      expect(await node.shell("cat /etc/cni/net.d/pods.conflist")).toBe(`${cniConfig}\n`);
    });

    test("the chart's node agent reports a real pod, and not a byte of what is out of scope", {
      timeout: slowMs,
    }, async () => {
      explainFailure();
      const running = (name, metadata = {}) =>
        pod({
          hostPID: false,
          metadata: { name, ...metadata },
          container: { image: programsImage, imagePullPolicy: "Never", command: [`/${name}`] },
        });
      await addNamespaceTo(api, "vault");
      const others = [
        running("in-the-vault", { namespace: "vault" }),
        running("opted-out", { annotations: { "hallpass.io/observe": "false" } }),
      ];
      await outputOf(
        node.kubectl(["create", "-f", "-"], yaml(controllerFor("Deployment", running("shop")), ...others)),
      );
      await node.shell('"$(find /var/lib/containerd -name on-the-host | head -n 1)" </dev/null >/dev/null 2>&1 &');

      const values = `--set=node.enabled=true,node.gatewayUrl=https://${addresses.host}:9000`;
      await helm("upgrade", "hallpass", chart, "--reset-then-reuse-values", values);
      const certificates = async () =>
        certificatesIn(await api.get({ ...resources.secrets, namespace: "hallpass" }, gatewayObjects.secret));
      await expect.poll(certificates, { timeout: slowMs, interval: 2000 }).toHaveLength(1);
      const [{ certificate, key }] = await certificates();
      const tls = dirname(folder.write("proxy/tls.crt", certificate) && folder.write("proxy/tls.key", key));
      const args = [
        "test/support/node/recording-proxy.js",
        tls,
        addresses.host,
        "9000",
        `https://${addresses.node}:9755`,
      ];
      node.network.site.processes.start("proxy", { command: process.execPath, args });

      const inventory = (...options) =>
        outputOf(
          node.network.run(process.execPath, [commandFile, "inventory", ...options], { cwd: folder.path("fleet") }),
        );
      await expect.poll(inventory, { timeout: slowMs, interval: 4000 }).toContain("example.com/shop");
      const { items } = JSON.parse(await kubectl("get", "pods", "--all-namespaces", "-o", "json"));
      const [shop, ...unseen] = ["shop", ...hidden.slice(0, 2)].map((name) =>
        items.find((it) => it.metadata.name.startsWith(name)),
      );
      const [goVersion] = /go1\S+/.exec(await outputOf(go(["version"])));
      const shown = await inventory("-o", "json");
      for (const fact of [goVersion, shop.status.containerStatuses[0].imageID.slice(-71), '"Deployment"'])
        expect(shown).toContain(fact);

      // A pass is made while all three are running.
      expect(unseen.map(({ status }) => status.phase)).toEqual(["Running", "Running"]);
      expect(await node.shell("pidof on-the-host")).toMatch(/^\d+/);
      const sent = readFileSync(site.processes.logOf("proxy"), "utf8");
      const secrets = [
        ...hidden,
        ...unseen.flatMap(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].containerID.slice(-64)]),
        "k8s.io/kubernetes",
      ];
      expect([sent.includes("example.com/shop"), secrets.filter((it) => (sent + shown).includes(it))]).toEqual([
        true,
        [],
      ]);
    });

    // Two more starts of the agent take minutes under emulation, which every run cannot afford.
    if (process.env.HALLPASS_TEST_UPGRADE)
      test("an upgrade to two replicas on the pod network refuses no request", { timeout: slowMs }, async () => {
        explainFailure();
        const another = { ...cni, metadata: { ...cni.metadata, name: "another" } };
        const [old] = await agents();
        const answers = [];
        let isOver = false;
        const asking = (async () => {
          for (; !isOver; await pause(200)) answers.push(await denialIn(api, another).catch(messageOf));
        })();
        try {
          const change = "--set=agent.hostNetwork=false,agent.replicas=2";
          await helm("upgrade", "hallpass", chart, "--reset-then-reuse-values", change, "--wait");
          await kubectl("wait", "--for=delete", `pod/${old.metadata.name}`, namespace, "--timeout=120s");
        } finally {
          isOver = true;
          await asking;
        }

        expect(answers.length).toBeGreaterThan(20);
        expect(answers.filter(Boolean)).toEqual([]);
        expect((await agents()).map(({ status }) => status.containerStatuses[0])).toMatchObject([
          { ready: true, restartCount: 0 },
          { ready: true, restartCount: 0 },
        ]);
        expect(await denialIn(api, pod())).toContain("needs an allowlist");
      });

    test("an uninstall leaves no webhook", async () => {
      await helm("uninstall", "hallpass");
      expect(await api.get(resources.webhooks, "hallpass")).toBeUndefined();
      await expect.poll(() => denialIn(api, pod()).catch(messageOf)).toBeUndefined();
    });
  },
);
