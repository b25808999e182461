import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { apiErrorCode } from "../../clients/nats/api-errors.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { ScratchStreams } from "../../clients/nats/scratch.ts";
import { jetStreamState } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { natsServerConfig } from "../../infra/nats/server-config.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { stateBucket, streams, subjects } from "../../schemas/nats/subjects.ts";
import { startNatsCluster } from "../support/nats-cluster.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

function hasStopped(pid: number): boolean {
  const tasks = `/proc/${pid}/task`;
  return readdirSync(tasks).every((task) => /^State:\s+T/m.test(readFileSync(`${tasks}/${task}/status`, "utf8")));
}

/** Three servers for the length of a suite, and a connection to each. */
function suiteCluster(program) {
  const workspace = testWorkspace();
  const it = {
    workspace,
    until: (isSo) => workspace.processes.waitUntil("nats1", isSo),
    /** The stream's leader, once every replica has caught up. */
    async settled(stream) {
      let leader;
      await it.until(async () => {
        const { cluster } = await it.manager.streams.info(stream);
        leader = cluster.leader;
        return leader && cluster.replicas.every(({ current, lag }) => current && !lag);
      });
      return leader;
    },
  };
  beforeAll(async () => {
    const { nats, servers } = await startNatsCluster(workspace, program);
    const connections = await Promise.all(servers.map(({ url }) => workspace.connect(url, nats.pipelineCredentials)));
    Object.assign(it, { nats, servers, connections });
    await it.until(async () => (it.manager = await connections[0].nats.jetstreamManager()));
  });
  afterAll(() => workspace.close());
  return it;
}

describeWith(["nats-server-newest"], "a cluster of the newest NATS", () => {
  const it = suiteCluster("nats-server-newest");
  beforeAll(() => it.until(() => ensureStreams(it.connections[0], 3).then(() => true)));

  test("its streams leave half of the storage free, however often they are fitted to it", async () => {
    for (const connection of it.connections) await ensureStreams(connection, 3);
    const all = await it.manager.streams.list().next();
    const reserved = all.reduce((total, { config }) => total + config.max_bytes, 0);
    const scratch = new ScratchStreams(it.manager, 3);
    await expect.poll(() => scratch.canReserve(reserved)).toBe(true);
    expect(await scratch.canReserve(2.5 * reserved)).toBe(false);
  });

  test("of simultaneous writes to a key, new or not, exactly one wins", async () => {
    await it.settled(streams.state);
    const stores = await Promise.all([...it.connections, ...it.connections].map(jetStreamState));
    for (let round = 0; round < 100; round++) {
      const key = `key.${round % 50}`;
      const { revision } = await stores[0].get(key);
      const taken = await Promise.all(stores.map((store, at) => store.put(key, Buffer.of(round, at), revision)));
      expect(taken.filter(Boolean)).toHaveLength(1);
      expect([...(await stores[0].get(key)).bytes]).toEqual([round, taken.indexOf(true)]);
    }
  });

  /** Freezes a stream's followers, so that a write stays in flight. `refusals` are the codes that the leader gives. */
  async function holdReplication(stream) {
    const leader = await it.settled(stream);
    const connection = it.connections[it.servers.findIndex(({ name }) => name === leader)];
    const [jetStream, refusals] = [connection.nats.jetstream({ timeout: 60_000 }), []];
    const publish = (...args) =>
      jetStream.publish(...args).catch((error) => {
        refusals.push(apiErrorCode(error));
        throw error;
      });
    const watched = vi.spyOn(connection.nats, "jetstream").mockReturnValue({ publish });
    const followers = it.servers
      .filter(({ name }) => name !== leader)
      .map(({ name }) => it.workspace.processes.pids[name]);
    const signal = (sent) => {
      for (const pid of followers) process.kill(pid, sent);
    };
    onTestFinished(() => {
      signal("SIGCONT");
      watched.mockRestore();
    });
    signal("SIGSTOP");
    // The signal only asks. Until every thread has stopped, a follower can still acknowledge a write.
    await it.until(async () => followers.every(hasStopped));
    return { connection, refusals, release: () => signal("SIGCONT") };
  }

  test("a write that meets another in flight loses only once the winner can be read", async () => {
    const { connection, refusals, release } = await holdReplication(streams.state);
    const store = await jetStreamState(connection);
    const first = store.put("held", Buffer.from("first"), 0);
    const second = store.put("held", Buffer.from("second"), 0).then(async (isTaken) => {
      return [isTaken, Buffer.from((await store.get("held")).bytes).toString()];
    });
    await expect.poll(() => refusals.slice(0, 2)).toEqual([10164, 10164]);

    release();
    expect(await Promise.all([first, second])).toEqual([true, [false, "first"]]);
  });

  test("a message whose id is in flight is not called stored until it is", async () => {
    const { connection, refusals, release } = await holdReplication(streams.events);
    const [bus, stored] = [jetStreamBus(connection), vi.fn()];
    const sent = [1, 2].map(() => bus.publish(subjects.events("denied", "local"), Buffer.of(1), "same").then(stored));
    await expect.poll(() => refusals.slice(0, 2)).toEqual([10158, 10158]);
    expect(stored).not.toHaveBeenCalled();

    release();
    await Promise.all(sent);
    expect((await it.manager.streams.info(streams.events)).state.messages).toBe(1);
  });
});

describeWith(["nats-server-oldest", "nats-server-newest"], "a cluster of the oldest NATS", () => {
  const it = suiteCluster("nats-server-oldest");
  const refusal = /^NATS server nats\d is version 2\.9\.\d+ and in a cluster, .* to 2\.10\.27 or later\.$/;

  test("is refused by a writer before it makes anything", async () => {
    await expect(ensureStreams(it.connections[0], 3)).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringMatching(refusal),
    });
    expect(await it.manager.streams.names().next()).toEqual([]);
  });

  test("gives a whole listing from any replica, though one that crashed numbers its values differently", async () => {
    const { processes } = it.workspace;
    const jetStream = it.connections[0].nats.jetstream();
    await it.until(() => jetStream.views.kv(stateBucket, { replicas: 3 }));
    const store = await jetStreamState(it.connections[0]);
    const put = (key, lastSubjectSequence) =>
      jetStream.publish(subjects.stateStore(key), Buffer.of(1), { expect: { lastSubjectSequence } }).then(
        () => true,
        (error) => (apiErrorCode(error) === 10071 ? false : Promise.reject(error)),
      );
    const list = async () => {
      let keys = "";
      try {
        for await (const { key } of store.values()) keys += key;
      } catch (error) {
        // A server that is still catching up may not take the request. A listing that has begun must be whole.
        if (keys === "" && ["TIMEOUT", "503"].includes(error.code)) return list();
        throw error;
      }
      return keys;
    };

    await it.settled(streams.state);
    // The two writes that are turned away are what the replica miscounts.
    for (const isTaken of [true, false, false]) expect(await put("a", 0)).toBe(isTaken);
    for (const key of "bcbc") await put(key, (await store.get(key)).revision);
    await it.settled(streams.state);
    await processes.stop("nats2", "SIGKILL");
    processes.start("nats2");
    await it.until(async () =>
      /Server is ready.*Server is ready/s.test(readFileSync(processes.logOf("nats2"), "utf8")),
    );
    for (const key of "def") await it.until(async () => (await put(key, 0)) || store.get(key));
    await it.settled(streams.state);
    await it.until(list);

    // Each goes to a replica of the server's choosing.
    expect(await Promise.all(Array.from({ length: 20 }, list))).toEqual(Array(20).fill("abcdef"));
  });

  test("is refused by a writer that began on another server and has reconnected", async () => {
    const [{ folder, processes }, { name, port, url }] = [it.workspace, it.servers[2]];
    await processes.stop(name, "SIGKILL");
    const config = natsServerConfig({ listen: `${loopback}:${port}`, storeDir: "nats/single" });
    processes.start("single", {
      command: installedProgram("nats-server-newest"),
      args: ["--config", folder.write("nats/single.conf", config)],
      cwd: folder.root,
    });
    const connection = await it.workspace.connect(url, it.nats.pipelineCredentials);
    await ensureStreams(connection, 1);
    const store = await jetStreamState(connection);
    expect(await store.put("before", Buffer.of(1), 0)).toBe(true);

    const reconnected = new Promise((resolve) => connection.once("reconnect", resolve));
    await processes.stop("single", "SIGKILL");
    processes.start(name);
    await reconnected;
    await expect(store.put("after", Buffer.of(1), 0)).rejects.toThrow(refusal);
  });
});
