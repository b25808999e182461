import { readFileSync, writeFileSync } from "node:fs";
import { nkeys } from "nats";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { listen, send } from "../../clients/nats/unstored.ts";
import { generateSigningKey, reportKeyOf, signKeyList } from "../../infra/keys/generate.ts";
import { reportKeyFile } from "../../infra/local/services/pipeline.ts";
import { createKeys } from "../../infra/operator/keys.ts";
import { layout } from "../../infra/operator/layout.ts";
import { sign, uncheckedPayload } from "../../rules/catalog/envelope.ts";
import { signerFrom } from "../../rules/catalog/keys.ts";
import { noImpact } from "../../rules/preview/impact.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { answerType } from "../../schemas/records/preview.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, documentsIn, pod, yaml } from "../support/objects.ts";

const agent = (...names) => allowlist({ entry: { env: names.map((name) => ({ name })) } });
const running = pod({ container: { env: [{ name: "LEVEL", value: "s3cret" }] } });
const inFolder = (name) => ({ name, approvedPaths: [`${name}/*`], alwaysInstall: [`${name}/*`] });

// `local` is the real cluster, and `away` never reports.
describeWith(clusterPrograms, "asking the fleet about a change", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let folder;
  let files = 0;
  const file = (...documents) => folder.write(`new/${++files}.yaml`, yaml(...documents));
  const run = (...args) => hallpass(args, { cwd: folder.root });
  const check = (path, ...more) => run("check", "--fleet", "--allowlist", path, ...more);
  const checkLocal = (path, ...more) => check(path, "--cluster-name", "local", "--timeout", "30s", ...more);
  const update = (...args) => run("cluster", "update", "local", "--timeout", "30s", ...args);
  const written = () => ["hallpass.yaml", "nats/accounts.conf"].map((name) => readFileSync(folder.path(name), "utf8"));
  /** A copy of the configuration, which no worker reads. */
  function configWith(change) {
    const [config] = documentsIn(written()[0]);
    return ["--config", folder.write(`${++files}.yaml`, yaml({ ...config, ...change(config) }))];
  }
  const withoutKey = () => configWith(({ keys }) => ({ keys: { ...keys, signing: "absent.key" } }));
  const installed = (path) => outputOf(run("status", "--cluster", "local", "--wait", folder.path(`bucket/${path}`)));

  beforeAll(async () => {
    it = await startCluster({
      async pipeline({ folder }) {
        const reportKey = reportKeyOf(readFileSync(reportKeyFile(folder), "utf8"));
        return {
          groups: ["production", "empty", "equal"].map(inFolder),
          clusters: [
            { name: "local", group: "production", reportKey },
            { name: "away", group: "production", reportKey: reportKeyOf(generateSigningKey().publicKey) },
          ],
        };
      },
    });
    folder = it.stack.workspace.folder;
    await it.addNamespace("tools");
    for (const name of ["equal", "production"]) it.upload(`${name}/agent.yaml`, yaml(agent("LEVEL")));
    await installed("production/agent.yaml");
    const cronJob = controllerFor("CronJob", running);
    await it.api.apply(resourceOf(cronJob), cronJob);
    await it.processes.waitUntil("clusterAgent", async () => {
      const { stdout, stderr } = await checkLocal(file(agent()));
      return stdout.includes("CronJob") && stderr.includes("replaces bucket/equal/");
    });
  });
  afterAll(() => it?.stop());

  test("diff compares with the catalog", async () => {
    const diff = (document) => run("diff", file(document), "--config", "hallpass.yaml");
    expect(await diff(agent("LEVEL"))).toMatchObject({ status: 0, stdout: "agent: none\n" });
    expect(await diff(agent("^.*$"))).toMatchObject({ status: 1, stdout: expect.stringContaining("any variable") });
  });

  describe("check --fleet", () => {
    test("names what a narrower file would refuse, without a variable's value", async () => {
      const { status, stdout, stderr } = await checkLocal(file(agent()));
      expect([status, stdout]).toEqual([
        1,
        `Admitted now, refused after the change:
CronJob tools/agent is admitted now by agent. Its namespace's mode is enforce.
  containers[main].env: LEVEL is not listed
  In local.

1 of 1 cluster answered, and the change reaches 1 of those.
It refuses 1 workload in 1 cluster.
`,
      ]);
      expect(stderr).toContain("replaces bucket/production/agent.yaml.");
    });

    test("passes a wider file, but not while a cluster has not answered", async () => {
      const wider = file(agent("LEVEL", "MORE"));
      expect(await checkLocal(wider)).toMatchObject({ status: 0, stdout: expect.stringContaining("refuses nothing") });
      const result = await check(wider, "--cluster-name", "away", "--timeout", "200ms", "-o", "json");
      expect([result.status, result.json()]).toMatchObject([
        1,
        {
          safe: false,
          files: [{ file: wider, replaces: { length: 2 } }],
          clusters: [{ name: "away", outcome: "unknown", reason: "it has never reported" }],
        },
      ]);
    });

    test("takes a file with new names to overwrite nothing, unless --as says where it or its folder goes", async () => {
      const renamed = folder.write("renamed/agent.yaml", yaml(allowlist({ name: "renamed" })));
      expect(await checkLocal(renamed)).toMatchObject({
        status: 0,
        stderr: expect.stringContaining("overwrite nothing"),
      });
      const refused = { status: 1, stderr: expect.stringContaining("and so uninstalls agent") };
      expect(await checkLocal(renamed, "--as", "production/agent.yaml")).toMatchObject(refused);
      expect(await checkLocal("renamed", "--as", "production/*")).toMatchObject(refused);
      expect((await checkLocal(renamed, "--as", "equal/agent.yaml")).status).toBe(0);
    });

    test("gives no verdict on misuse, on a file that its source would refuse, or without a trusted key", async () => {
      const good = file(agent("LEVEL"));
      const byDigest = configWith(({ sources }) => ({ sources: [{ ...sources[0], admitImagesBy: "digest" }] }));
      const unlisted = generateSigningKey();
      const rootKey = readFileSync(folder.path(layout.rootPrivateKey), "utf8");
      const foreign = {
        signing: folder.write("unlisted.key", unlisted.privateKey),
        list: folder.write("unlisted.json", signKeyList(rootKey, [unlisted.publicKey], 1)),
      };
      for (const [args, message] of [
        [["--fleet"], "Give the new files with --allowlist"],
        [["--fleet", "--allowlist", good, good], "no manifest"],
        [["--fleet", "--allowlist", good, "--cluster"], "cannot be used with"],
        [["--fleet", "--allowlist", good, "-o", "sarif"], "text or JSON"],
        [["--fleet", "--allowlist", good, "--as", "a.yaml", "--as", "b.yaml"], "one --as for each"],
        [["--fleet", "--allowlist", good, "--as", "a/*"], "FOLDER/* for a folder"],
        [["--fleet", "--allowlist", good, "--as", "s3://unknown/a.yaml"], "no source covers"],
        [["--fleet", "--allowlist", good, "--as", "a.yaml", "--allowlist", good, "--as", "a.yaml"], "two files at"],
        [["--fleet", "--allowlist", good, "--allowlist", file(agent())], "Say where each goes"],
        [["--fleet", "--allowlist", good, "--cluster-name", "locl"], "Did you mean local?"],
        [["--fleet", "--allowlist", file({ ...agent(), matchingCriteria: 1 })], "matchingCriteria"],
        [["--fleet", "--allowlist", good, ...byDigest], "only a verified digest admits"],
        [["--fleet", "--allowlist", good, ...withoutKey()], "absent.key is not here"],
        [
          ["--fleet", "--allowlist", good, ...configWith(({ keys }) => ({ keys: { ...keys, ...foreign } }))],
          "not among the catalog's keys",
        ],
        [["--fleet", "--allowlist", good, ...configWith(() => ({ clusters: [] }))], "no cluster to ask"],
        [[good, "--as", "a.yaml"], "go with --fleet"],
        [["--cluster", "--since", "1h", "--cluster-name", "a", "--cluster-name", "b"], "takes one --cluster-name"],
      ])
        expect(await run("check", ...args)).toMatchObject({
          status: 2,
          stdout: "",
          stderr: expect.stringContaining(message),
        });
    });
  });

  describe("cluster update", () => {
    test("to a group whose folder is empty is refused with what would break, and writes nothing", async () => {
      const before = written();
      const { status, stdout } = await update("--group", "empty", "--new-credentials");
      expect([status, stdout, written()]).toEqual([
        1,
        `local would uninstall 1 file:
  bucket/production/agent.yaml (agent)
That is every allowlist that local has.
local would refuse 1 workload:
  CronJob tools/agent is admitted now by agent. Its namespace's mode is enforce.
    No allowlist would be near it.
Nothing was changed. To go ahead all the same, add --yes.
`,
        before,
      ]);
      expect((await update("--group", "")).status).toBe(1);
    });

    test("without the signing key, it is refused by the cluster's last report", async () => {
      const { status, stdout } = await update("--group", "equal", ...withoutKey());
      expect(status).toBe(1);
      expect(stdout).toMatch(/absent.key is not here.*production\/agent.yaml \(agent\) would no longer be approved/s);
    });

    test("a catalog that does not verify stops it, unless it is confirmed", async () => {
      createKeys(folder.path("another"));
      const config = configWith(({ keys }) => ({ keys: { ...keys, root: `another/${keys.root}` } }));
      expect(await update("--group", "empty", ...config)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("Nothing was changed"),
      });
      expect((await update("--group", "empty", "--yes", ...config)).status).toBe(0);
    });

    test("a cluster that has never reported is moved", async () => {
      expect((await run("cluster", "update", "away", "--group", "empty")).status).toBe(0);
    });

    test("is not made unchecked because NATS refuses the credential", async () => {
      const credentials = folder.write("stranger.nk", Buffer.from(nkeys.createUser().getSeed()).toString());
      const [option, path] = configWith(({ nats }) => ({ nats: { ...nats, credentials } }));
      const before = readFileSync(path, "utf8");
      const { status, stderr } = await hallpass(["cluster", "update", "local", "--group", "empty", option, path]);
      expect([status, stderr, readFileSync(path, "utf8")]).toEqual([2, expect.stringContaining("add --yes"), before]);
    });

    test("to a group whose folder has an equivalent goes ahead, and the workload keeps its pass", async () => {
      expect(await update("--group", "equal")).toMatchObject({ status: 0, stdout: "Updated local.\n" });
      await installed("equal/agent.yaml");
      expect(await it.denial(running)).toBeUndefined();
    });

    test("a cluster whose agent has stopped is never safe, and --yes moves it", async () => {
      await it.processes.stop("clusterAgent");
      const unanswered = { status: 1, stdout: expect.stringContaining("it did not answer in time") };
      expect(await checkLocal(file(agent("LEVEL")), "--timeout", "200ms")).toMatchObject(unanswered);
      expect(await update("--group", "empty", "--timeout", "200ms")).toMatchObject(unanswered);
      expect(await update("--group", "empty", "--timeout", "200ms", "--yes")).toMatchObject({
        status: 0,
        stdout: expect.stringMatching(/Updated local.*hold \(24 h\).*hallpass holds release --all --cluster local/s),
      });
      expect(documentsIn(written()[0])[0].clusters[0].group).toBe("empty");
    });

    test("an answer does not cover settings that were edited while it was awaited", async () => {
      const { natsUrl: url, natsCredentials: credentials } = it.stack.description;
      const connection = await Connection.open({ url, credentials }, { name: "test", log: silentLog });
      onTestFinished(() => connection.close());
      const [, path] = configWith(() => ({}));
      const edited = readFileSync(path, "utf8").replace("group: empty", "group: production");
      const signer = signerFrom(readFileSync(reportKeyFile(folder), "utf8"), "the report key");
      listen(connection, subjects.previewQuestions("local"), (_, question) => {
        writeFileSync(path, edited);
        const answer = {
          cluster: "local",
          id: JSON.parse(uncheckedPayload(question)).id,
          finding: { impact: noImpact },
        };
        send(connection, subjects.previewAnswers("local"), sign(answerType, answer, signer));
      });
      await connection.nats.flush();
      const { status, stderr } = await update("--approved-paths", "", "--config", path);
      expect([status, stderr, readFileSync(path, "utf8")]).toEqual([
        2,
        expect.stringContaining("just been edited"),
        edited,
      ]);
    });
  });
});
