import { tmpdir } from "node:os";
import { join } from "node:path";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram, toolsFolder } from "../../infra/programs/programs.ts";
import { outputOf } from "./command.ts";
import { writeFile } from "./scratch.ts";

/** Go, kept off the network. Its cache is shared between tests, since compiling its runtime takes a while. */
export function go(args: string[], cwd = tmpdir(), env = {}) {
  const home = join(toolsFolder(), "go-home");
  const offline = {
    HOME: home,
    XDG_CONFIG_HOME: home,
    GOCACHE: join(home, "cache"),
    GOTOOLCHAIN: "local",
    GOPROXY: "off",
    GOFLAGS: "-buildvcs=false",
    CGO_ENABLED: "0",
  };
  writeFile(join(home, "go/telemetry/mode"), "off");
  return runToEnd(installedProgram("go"), args, { cwd, env: { PATH: process.env.PATH, ...offline, ...env } });
}

/** A static program that sleeps for ever. It has golang.org/x/net at v0.17.0, a fork, and a module from a local folder. */
export async function buildGoProgram(dir: string, module: string, env = {}) {
  const modules = {
    "golang.org/x/net": "v0.17.0",
    "example.org/forked": "v1.0.0 => example.org/fork v1.1.0",
    "example.org/local": "v2.0.0+incompatible => ./private-folder",
  };
  const all = Object.entries(modules);
  const lines = (make) => all.flatMap(([path, version]) => make(path, ...version.split(" => ")) ?? []).join("\n");
  writeFile(
    join(dir, "go.mod"),
    `module ${module}\ngo 1.21\n${lines((path, version, other) => `require ${path} ${version}\n${other ? `replace ${path} ${version} => ${other}` : ""}`)}\n`,
  );
  writeFile(
    join(dir, "vendor/modules.txt"),
    `${lines((path) => `# ${path} ${modules[path]}\n## explicit\n${path}`)}\n`,
  );
  for (const [path] of all) writeFile(join(dir, "vendor", path, "it.go"), "package it\n");
  writeFile(
    join(dir, "main.go"),
    `package main\nimport "time"\n${lines((path) => `import _ "${path}"`)}\nvar secret string\nfunc main() { for { time.Sleep(time.Hour) } }\n`,
  );
  await outputOf(go(["build", "-ldflags", "-s -X main.secret=hunter2", "-o", "program"], dir, env));
  return join(dir, "program");
}

/** conda-forge's. Go cannot read the second five, whose headers have been rewritten. */
export const realBinaries = {
  plain: ["etcd", "kubelet", "helm", "minio", "runc"],
  damaged: ["conda-kubectl", "kube-apiserver", "opa", "cosign", "crane"],
} as const;
