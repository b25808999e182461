import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import pMap from "p-map";
import { draftSecret, readSecret, secretNames } from "../../../agents/cluster/state/secrets.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { selfSigned } from "../../../clients/tls/certificates.ts";
import { isReady } from "../../../infra/local/services/cluster-agent.ts";
import { noMetadataServerEnv } from "../../../infra/local/services/pipeline.ts";
import type { Workspace } from "../../../infra/local/workspace/workspace.ts";
import { keyFiles } from "../../../infra/operator/layout.ts";
import { freePort, isListening, loopback } from "../../../infra/processes/ports.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { findProgram, libraryPathOf } from "../../../infra/programs/programs.ts";
import { sign } from "../../../rules/catalog/envelope.ts";
import { signerFrom } from "../../../rules/catalog/keys.ts";
import { formatBytes } from "../../../schemas/limits.ts";
import { records } from "../../../schemas/nats/records.ts";
import { metricAt, replicaOf, startCluster } from "../../support/cluster.ts";
import { documentsIn, yaml } from "../../support/objects.ts";
import { entry } from "../../support/signing.ts";
import { judge, memoryOf, percentile, printRow } from "../figures.ts";
import { allowlistsFor, corpusPods, opaData, reviewOf, unlikeAnyOther, withOneMoreCapability } from "./subjects.ts";

const [rounds, seconds, warmUpSeconds] = [7, 2, 10];
const here = (name) => join(import.meta.dirname, name);

/** Reviews a second over HTTPS, with each server in turn alone on one core. All else is on the other. */
export async function run() {
  if (!process.env.HALLPASS_CORPUS) throw new Error("This benchmark needs HALLPASS_CORPUS.");
  execFileSync("taskset", ["-apc", "1", String(process.pid)]);
  const [wrk, opa] = [
    await findProgram("wrk", { progress: console.error }),
    await findProgram("opa", { progress: console.error }),
  ];
  const cluster = await startCluster({ progress: console.error });
  try {
    const { folder, processes } = cluster.stack.workspace;
    await cluster.api.delete(resources.webhooks, "hallpass");
    await cluster.addNamespace("tools");
    const pods = await corpusPods(cluster.api);
    const reviews = {
      admitted: folder.write("admitted.jsonl", pods.map(reviewOf).join("\n")),
      unalike: folder.write("unalike.jsonl", pods.map(unlikeAnyOther).map(reviewOf).join("\n")),
      denied: folder.write("denied.jsonl", pods.map(withOneMoreCapability).map(reviewOf).join("\n")),
    };
    console.error(`A review has ${formatBytes(statSync(reviews.admitted).size / pods.length)} on average.`);
    for (const name of ["clusterAgent", "worker", "controllerManager"]) await processes.stop(name);

    const urls = {
      few: await startAgent(cluster, "few", allowlistsFor(pods, 10)),
      many: await startAgent(cluster, "many", allowlistsFor(pods, 10_000)),
      ...(await startPeers(cluster.stack.workspace, opa, allowlistsFor(pods, 10))),
    };
    const load = async (server, kind, time = seconds) => {
      const args = [
        "-t1",
        "-c16",
        `-d${time}s`,
        "--timeout",
        "10s",
        "-s",
        here("reviews.lua"),
        urls[server],
        "--",
        reviews[kind],
        String(kind !== "denied"),
      ];
      const { stdout, stderr } = await runToEnd(wrk, args, { env: { LD_LIBRARY_PATH: libraryPathOf(wrk) } });
      const { rate, failed } = JSON.parse(stdout.match(/^\{"rate.*/m)?.[0] ?? "{}");
      if (failed !== 0) throw new Error(`${server} gave wrong answers for ${kind} pods: ${stdout}${stderr}`);
      return rate;
    };

    await load("opa", "denied", 1);
    const cases = [
      ["bare", "admitted"],
      ["opa", "admitted"],
      ["few", "admitted"],
      ["few", "denied"],
      ["many", "admitted"],
      ["many", "denied"],
      ["few", "unalike"],
      ["many", "unalike"],
    ];
    const samples = cases.map(() => []);
    for (const [server, kind] of cases) await load(server, kind, warmUpSeconds);
    for (let round = 0; round < rounds; round++) {
      for (const [at, [server, kind]] of cases.entries()) samples[at].push(await load(server, kind));
    }
    report(
      samples.map((rates) => percentile(rates, 50)),
      memoryOf(processes.pids.many, "VmHWM"),
    );
  } finally {
    await cluster.stop();
  }
}

function startPinned({ processes }: Workspace, name: string, ...command: string[]) {
  processes.start(name, { command: "taskset", args: ["-c", "0", ...command], env: noMetadataServerEnv });
}

/** The real admission role, with its logs, metrics and reports. Each allowlist is a signed file of its own. */
async function startAgent({ api, stack }, name, documents) {
  const { folder, processes } = stack.workspace;
  const secrets = { ...resources.secrets, namespace: name };
  await api.apply(resources.namespaces, { metadata: { name } });
  for (const trust of [secretNames.keyList, secretNames.settings]) {
    await api.put(secrets, draftSecret(trust, readSecret(await api.get({ ...secrets, namespace: "hallpass" }, trust))));
  }
  console.error(`Storing ${documents.length} allowlists…`);
  const signer = signerFrom(readFileSync(folder.path(keyFiles.signing), "utf8"), "the pipeline's key");
  async function store(body) {
    const file = { source: "bucket", path: `${body.metadata.name}.yaml` };
    const { content, ...rest } = entry({ ...file, names: [] });
    const record = sign(
      records.entry,
      { ...rest, content: { ...content, documents: [{ kind: body.kind, name: body.metadata.name, body }] } },
      signer,
    );
    await api.put(
      secrets,
      draftSecret(secretNames.file(file), { record, notes: { version: 1, ...file, claims: [], failedNames: [] } }),
    );
  }
  await pMap(documents, store, { concurrency: 16 });

  const { config, port, metricsUrl } = await replicaOf(stack, name);
  const [settings] = documentsIn(readFileSync(config));
  folder.write(
    `${name}.yaml`,
    yaml({ ...settings, namespace: name, kubernetes: { kubeconfig: stack.description.kubeconfig } }),
  );
  startPinned(
    stack.workspace,
    name,
    process.execPath,

    commandFile,
    "agent",
    "cluster",
    "--role",
    "admission",
    "--config",
    config,
  );
  await processes.waitUntil(
    name,
    async () =>
      (await metricAt(metricsUrl, "admission_allowlists")) === documents.length &&
      isReady(Number(new URL(metricsUrl).port)),
  );
  return `https://${loopback}:${port}/validate?timeout=10s`;
}

async function startPeers(workspace: Workspace, opa: string, documents) {
  const pair = await selfSigned("peer", [loopback]);
  const [cert, key] = [
    workspace.folder.write("peer.crt", pair.certificate),
    workspace.folder.write("peer.key", pair.key),
  ];
  const ports = { bare: await freePort(), opa: await freePort() };
  startPinned(workspace, "bare", process.execPath, here("bare-server.js"), String(ports.bare), cert, key);
  const flags = [
    "--server",
    "--skip-version-check",
    "--log-level=error",
    "--optimize-store-for-read-speed",
    `--addr=${loopback}:${ports.opa}`,
  ];
  workspace.folder.write("opa/rules.rego", readFileSync(here("rules.rego")));
  workspace.folder.write("opa/data.json", JSON.stringify(opaData(documents)));
  startPinned(
    workspace,
    "opa",
    opa,
    "run",
    ...flags,
    `--tls-cert-file=${cert}`,
    `--tls-private-key-file=${key}`,
    "--bundle",
    workspace.folder.path("opa"),
  );
  for (const [name, port] of Object.entries(ports)) await workspace.processes.waitUntil(name, () => isListening(port));
  return { bare: `https://${loopback}:${ports.bare}/`, opa: `https://${loopback}:${ports.opa}/` };
}

function report([bare, opa, few, fewDenied, many, manyDenied, fewUnalike, manyUnalike], megabytes) {
  printRow(`median of ${rounds} rounds`, "reviews/s", "of bare", "times OPA");
  for (const [label, rate] of [
    ["Bare Node server", bare],
    ["OPA, 10 allowlists", opa],
    ["Hallpass, 10 allowlists", few],
    ["  no two pods alike", fewUnalike],
    ["  denials", fewDenied],
    ["Hallpass, 10,000 allowlists", many],
    ["  no two pods alike", manyUnalike],
    ["  denials", manyDenied],
  ]) {
    printRow(label, rate.toFixed(0), `${((100 * rate) / bare).toFixed(0)}%`, (rate / opa).toFixed(1));
  }
  const percent = (part, whole) => `${((100 * part) / whole).toFixed(0)}%`;
  judge("6 times OPA", few >= 6 * opa);
  judge("60% of the bare server", few >= 0.6 * bare);
  judge(
    `80% of the rate with 10,000 allowlists (${percent(many, few)}, and ${percent(manyUnalike, fewUnalike)} with no two pods alike)`,
    many >= 0.8 * few && manyUnalike >= 0.8 * fewUnalike,
  );
  judge(
    `half the rate for denials (${percent(fewDenied, few)} and ${percent(manyDenied, many)})`,
    fewDenied >= few / 2 && manyDenied >= many / 2,
  );
  judge(`a peak of 300 MB with 10,000 (${megabytes.toFixed(0)})`, megabytes <= 300);
}
