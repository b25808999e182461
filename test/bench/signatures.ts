import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { example } from "../../infra/local/demo/example.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { checkFileSignatures } from "../../rules/approvals/file.ts";
import { identitySigner } from "../../rules/approvals/signers.ts";
import { publicTrustedRoot, trustedRootFrom } from "../../rules/signatures/trusted-root.ts";
import { checkFile } from "../../rules/upload/check-file.ts";
import { errorsIn, Verification } from "../../rules/upload/verification.ts";
import { approver } from "../support/approvers.ts";
import { corpusFiles, corpusPath } from "../support/corpus.ts";
import { Scratch } from "../support/scratch.ts";
import { trusting } from "../support/signing.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const target = 5;
const [allowlist, key] = [readFileSync(example.allowlist), approver("key")];
const signedFile = (bytes, signature) => ({ bytes, signatures: [{ name: "a", bytes: Buffer.from(signature) }] });

/** A keyless file beside a keyed one. No case is cached: each round verifies its certificate and its log entry again. */
export async function run() {
  const sigstore = await mockSigstore();
  const keyless = JSON.stringify(await sigstore.signFile(allowlist));
  const ratios = await compare("A file, as a worker verifies it", 1000, {
    "a P-256 key": verifying(signedFile(allowlist, key.sign(allowlist)), key.signer),
    "keyless, from the mock Sigstore": verifying(signedFile(allowlist, keyless), sigstore.signer()),
  });

  if (process.env.HALLPASS_CORPUS) {
    // The real bundles sign a line of text, so an allowlist is checked beside each.
    const checks = await realChecks();
    const datadog = readFileSync(corpusPath("allowlists/datadog-agent-v1.0.1-e2e.yaml"));
    for (const [name, file] of Object.entries({ "The same file": allowlist, "Datadog's allowlist": datadog })) {
      const withFile = ([label, check]) => [label, () => errorsIn(checkFile(file, 0)).length === 0 && check()];
      const cases = Object.fromEntries(Object.entries(checks).map(withFile));
      ratios.push(...(await compare(`${name}, with Sigstore's real bundles`, 1000, cases)));
    }
    await compare("The signature alone, which has no target", 1000, checks);
  }

  const scratch = new Scratch();
  const command = (name, signature, ...options) => {
    const args = [commandFile, "verify", scratch.write(name, allowlist), ...options];
    scratch.write(`${name}.sigstore.json`, signature);
    return () => spawnSync(process.execPath, args).status === 0;
  };
  const root = scratch.write("root.json", JSON.stringify(sigstore.json));
  const commands = {
    "--key": command("keyed.yaml", key.sign(allowlist), "--key", scratch.write("key.pub", key.pem)),
    "--identity": command("keyless.yaml", keyless, "--identity", workflow, "--issuer", issuer, "--trusted-root", root),
  };
  ratios.push(...(await compare("A whole run of hallpass verify", 30, commands).finally(() => scratch.remove())));
  judge(`a keyless file in at most ${target} times a keyed one's time`, Math.max(...ratios) <= target);
}

function verifying(file, signer) {
  const trust = trusting({ fileSigners: [signer] });
  return () => errorsIn(Verification.of(file, trust, 0).conclude(new Map())).length === 0;
}

async function realChecks() {
  const text = readFileSync(corpusPath("sigstore/a.txt"));
  const checking = (signature, signer) => {
    const file = signedFile(text, signature);
    return () => checkFileSignatures(file, [signer]).approvals.length === 1;
  };
  const checks = { "a P-256 key": checking(key.sign(text), key.signer) };
  for (const folder of corpusFiles("sigstore").filter((name) => !name.endsWith(".txt"))) {
    const rootFile = corpusPath(`${folder}/trusted_root.json`);
    const root = existsSync(rootFile) ? trustedRootFrom(readFileSync(rootFile), rootFile) : await publicTrustedRoot();
    const signer = identitySigner({ identity: "^https://github\\.com/sigstore-conformance/.+$", issuer }, root);
    checks[folder] = checking(readFileSync(corpusPath(`${folder}/bundle.sigstore.json`)), signer);
  }
  return checks;
}

/** The cases take turns, and each tells whether it verified. Gives each one's ratio to the first. */
async function compare(title: string, rounds: number, cases: Record<string, () => boolean>) {
  const samples = Object.entries(cases).map(([label, verify]) => ({ label, verify, times: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { label, verify, times } of samples) {
      const once = () => {
        if (!verify()) throw new Error(`${label} did not verify`);
      };
      times.push(await timed(once));
    }
  }
  const medians = samples.map(({ times }) => percentile(times, 50));
  printRow(`\n${title}`, "ms", "ratio");
  for (const [at, { label }] of samples.entries())
    printRow(`  ${label}`, medians[at].toFixed(2), (medians[at] / medians[0]).toFixed(1));
  return medians.map((it) => it / medians[0]);
}
