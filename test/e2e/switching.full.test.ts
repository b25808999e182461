import { readFileSync, renameSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { microTime, resources } from "../../clients/kubernetes/resources.ts";
import { addMachine, machinesResource } from "../../infra/local/kubernetes/machines.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { certificateFor, certificateSettings, subjectOfMachine } from "../support/machines.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { addNode, askGateway, runPod } from "../support/nodes.ts";
import { documentsIn, pod, yaml } from "../support/objects.ts";
import { argIs, onSeek, policy, seek } from "../support/tracing/objects.ts";
import { startTracedNode } from "../support/tracing/stack.ts";

const slowly = { timeout: 60_000, interval: 200 };

describeWith(
  [...clusterPrograms, "root", "cgroups", "go", "clang-14", "libbpf.so.1"],
  "switching a running node's identity",
  () => {
    let it: Awaited<ReturnType<typeof startTracedNode>>;
    let [web, certificate, offset] = [undefined, undefined, 0];
    const [heard, ending] = [[], new AbortController()];
    const logged = () => readFileSync(it.processes.logOf("nodeAgent"), "utf8");
    const abilities = async () =>
      (await it.api.get(resources.nodes, "traced")).metadata.annotations?.["node.hallpass.io/abilities"];
    const tokenFile = () => it.stack.workspace.folder.path("keys/node.token");

    function reconfigure(changes: object) {
      const [settings] = documentsIn(readFileSync(`${it.dir}/node.yaml`));
      it.stack.workspace.folder.write("node.yaml", JSON.stringify({ ...settings, ...changes }));
    }

    /** The pod makes numbered calls all the while, and each must be heard of once. */
    async function losingNothing(change: () => Promise<void>) {
      let isOver = false;
      const from = offset;
      const acting = (async () => {
        while (!isOver)
          await it.act(web.cgroup, ...Array.from({ length: 20 }, () => [seek(offset++), "sleep 5"]).flat());
      })();
      await change().finally(() => {
        isOver = true;
      });
      await acting;
      await it.act(web.cgroup, seek(offset++));
      const expected = Array.from({ length: offset - from }, (_, at) => from + at);
      await expect.poll(() => heard.filter((it) => it >= from).sort((a, b) => a - b)).toEqual(expected);
    }

    beforeAll(async () => {
      it = await startTracedNode({ nodeIdentity: "certificate" }, { may: { tracePods: true } });
      await it.addNamespace("tools");
      await addMachine(it.api, "m", "traced", "blue");
      web = await runPod(it.api, pod({ hostPID: false, nodeName: "traced" }));
      const { cert, key } = await certificateFor(it, [{ O: ["system:nodes"] }, { CN: ["system:node:traced"] }]);
      const [kubeconfig] = documentsIn(readFileSync(it.stack.description.kubeconfig));
      kubeconfig.users[0].user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
      certificate = {
        ...certificateSettings(it, "m"),
        kubelet: it.stack.workspace.folder.write("kubelet.yaml", yaml(kubeconfig)),
      };
      await it.trace(policy("watch", onSeek()));
      const events = await it.subscribe({ signal: ending.signal });
      void (async () => {
        for await (const { data } of events) heard.push(data.args?.[1].value);
      })();
    });
    afterAll(() => {
      ending.abort();
      return it?.stop();
    });

    test("from its token to a certificate, after which the token is not used", async () => {
      await losingNothing(async () => {
        reconfigure({ certificate });
        await expect.poll(abilities, slowly).toBe("tracePods");
      });
      await losingNothing(async () => renameSync(tokenFile(), `${tokenFile()}.kept`));
    });

    test("a file with a fault, or a token that does not work, changes nothing", () =>
      losingNothing(async () => {
        reconfigure({ certificate: {} });
        await expect.poll(logged).toContain("the old configuration stays in use");
        reconfigure({ certificate: undefined });
        await expect.poll(logged).toContain("the token does not work yet");
        const renewal = async () =>
          (await it.api.get({ ...resources.leases, namespace: "hallpass" }, "hallpass-node-traced")).spec.renewTime;
        const since = microTime(Date.now());
        await expect.poll(async () => (await renewal()) > since).toBe(true);
      }));

    test("back to the token, after which the Machine can go", async () => {
      await losingNothing(async () => {
        renameSync(`${tokenFile()}.kept`, tokenFile());
        await expect.poll(logged, slowly).toContain("now uses its token");
        await it.api.delete(machinesResource, "m");
        // The poll that began as the machine ends at this change, and is refused.
        await it.trace(policy("watch", onSeek()), policy("other", onSeek(argIs(1, "Equal", -5))));
      });
      expect(logged().match(/tracing has started/g)).toHaveLength(1);
      expect(logged()).not.toContain("has no assignment");
    });

    test("a pool that forbids tracing stops it, and allowing it again brings it back", async () => {
      const [secrets, name] = [{ ...resources.secrets, namespace: "hallpass" }, "hallpass-pool-blue"];
      await addMachine(it.api, "m", "traced", "blue");
      await it.api.apply(secrets, {
        metadata: { name },
        stringData: { "pool.yaml": "{version: 1, may: {tracePods: false}}" },
      });
      reconfigure({ certificate });
      await expect.poll(abilities, slowly).toBe("");
      await expect.poll(logged).toContain("tracing has stopped");
      await it.act(web.cgroup, seek(999_999));
      await it.api.delete(secrets, name);
      await expect.poll(() => logged().split("tracing has stopped")[1], slowly).toContain("loaded policies");
      await losingNothing(async () => undefined);
      expect(heard).not.toContain(999_999);
    });

    test("a deleted Machine loses the gateway, and a poll that it has open is given nothing", async () => {
      await addNode(it.api, "doomed");
      const own = await certificateFor(it, subjectOfMachine("doomed"));
      await addMachine(it.api, "doomed", "doomed", "blue");
      const scope = (body = {}) => askGateway(it.stack.cluster.admission.gateway, "", nodeRoutes.scope, body, own);
      await expect.poll(scope).toMatchObject({ status: 200 });
      const since = (await scope()).body.revision;
      const polls = [1, 2, 3, 4, 5].map(() => scope({ since, waitSeconds: 30 }));
      // Only one that finds four others open is refused.
      expect((await Promise.race(polls)).status).toBe(429);
      await it.api.delete(machinesResource, "doomed");
      await expect
        .poll(scope)
        .toMatchObject({ status: 403, body: "hallpass:machine:doomed is not the user of any Machine" });
      await runPod(it.api, pod({ hostPID: false, nodeName: "doomed", metadata: { name: "news" } }));
      expect((await Promise.all(polls)).map(({ status }) => status).sort()).toEqual([403, 403, 403, 403, 429]);
    });

    test("an agent that is told to stop first sends what it has", async () => {
      const { nodeAgent } = it.processes.pids;
      process.kill(nodeAgent, "SIGSTOP");
      await it.act(web.cgroup, `repeat 20000 0 ${seek(777_777)}`);
      const stopped = it.processes.stop("nodeAgent", "SIGTERM", 60_000);
      process.kill(nodeAgent, "SIGCONT");
      await stopped;
      await expect.poll(() => heard.filter((it) => it === 777_777).length).toBe(20_000);
    });
  },
);
