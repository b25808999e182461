import { accessSync, constants, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import { HallpassError } from "../../schemas/errors.ts";
import { type RunOptions, runToEnd } from "../processes/run.ts";

/** A program's package in each manager, in the order to try them. Homebrew installs machine-wide, so it is only advice. */
export interface Packages {
  conda?: string;
  /** The package, and then any libraries that it needs and a plain system lacks. `...` stands for all that this one lacks. */
  apt?: string;
  /** `package/suite`, from any suite of Debian, and perhaps `...`. A program of the package's name must answer `--version`. */
  debian?: string;
  brew?: string;
  /** Its name in the package, where a program of that name on PATH would not do. */
  file?: string;
}

interface Installer {
  /** The package manager, if this machine has it. */
  find(): string | undefined;
  /** Needs no root, and changes nothing outside its scratch folder but the manager's own cache. */
  install(manager: string, spec: string, prefix: string, options: InScratch): Promise<unknown>;
}

const conda: Installer = {
  find: () => onPath("micromamba") ?? onPath("mamba") ?? onPath("conda"),
  install: (manager, spec, prefix, { signal }) =>
    succeed(manager, ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", spec], {
      signal,
    }),
};

const findApt = () => (onPath("dpkg") ? onPath("apt-get") : undefined);

const apt: Installer = {
  find: findApt,
  async install(manager, spec, prefix, options) {
    // A fresh machine has no package lists, and only root may write the system's.
    await download(manager, spec, [], options).catch(async () =>
      download(manager, spec, await fetchLists(manager, [], options), options),
    );
    await unpack(prefix, options);
  },
};

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";

const debian: Installer = {
  find: findApt,
  async install(manager, spec, prefix, options) {
    const [name = "", suite = ""] = spec.split(/[/ ]/);
    const [list, mirror] = [join(options.cwd, "sources.list"), await debianMirror(manager, options)];
    // A backport needs libraries from the release that it was built for.
    const suites = [...new Set([suite, suite.replace("-backports", "")])];
    await writeFile(list, suites.map((it) => `deb [signed-by=${debianKeyring}] ${mirror} ${it} main\n`).join(""));
    const sources = [`Dir::Etc::SourceList=${list}`, "Dir::Etc::SourceParts=-", `APT::Default-Release=${suite}`];
    await download(manager, spec, await fetchLists(manager, sources, options), options);
    await unpack(prefix, options);
    // Another suite's build may need a newer libc than this machine has.
    const program = ["usr/bin", "usr/sbin"].map((bin) => join(prefix, bin, name)).find(isExecutable);
    if (program) await succeed(program, ["--version"], options);
  },
};

type InScratch = RunOptions & { cwd: string };

/** The one that this machine's apt uses. Without package lists apt knows no labels, and only the address tells. */
async function debianMirror(manager: string, options: RunOptions): Promise<string> {
  const list = async (...filter: string[]) => {
    const query = ["indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Component: main", ...filter];
    return (await succeed(manager, query, options)).split("\n").filter(Boolean);
  };
  // A release with a hyphen, such as bookworm-security, may be in an archive that has no other suites.
  const isDebian = (line: string) => /^\S*debian\S* [a-z]+$/.test(line);
  const line = (await list("Label: Debian"))[0] ?? (await list("--no-release-info")).find(isDebian);
  if (!line) throw new HallpassError("unavailable", "apt has no Debian mirror among its sources");
  return line.replace(/ .*/, "");
}

/** Fetches package lists into the scratch folder, and returns the arguments that make apt use them. */
async function fetchLists(manager: string, settings: string[], options: InScratch): Promise<string[]> {
  const lists = join(options.cwd, "lists");
  await mkdir(join(lists, "partial"), { recursive: true });
  const own = [...settings, `Dir::State::Lists=${lists}`, `Dir::Cache=${options.cwd}`].flatMap((it) => ["-o", it]);
  await succeed(manager, [...own, "update"], options);
  return own;
}

async function unpack(prefix: string, options: InScratch): Promise<void> {
  for (const file of await readdir(options.cwd))
    if (file.endsWith(".deb")) await succeed("dpkg", ["-x", file, prefix], options);
}

async function download(manager: string, spec: string, settings: string[], options: InScratch): Promise<void> {
  const named = spec.split(" ").filter((word) => word !== "...");
  const simulate = [...settings, "install", "--simulate", "--no-install-recommends", ...named];
  const plan = spec.endsWith("...") ? await succeed(manager, simulate, options) : "";
  const packages = new Set([...named, ...(plan.match(/(?<=^Inst )\S+/gm) ?? [])]);
  await succeed(manager, [...settings, "download", ...packages], options);
}

export const installers: ReadonlyMap<string, Installer> = new Map(Object.entries({ conda, apt, debian }));

/** Installs beside `folder` and then moves in, so that an interrupted install is never taken for a whole one. */
export async function staged(
  folder: string,
  install: (scratch: string, prefix: string) => Promise<unknown>,
): Promise<void> {
  await mkdir(dirname(folder), { recursive: true });
  const scratch = await mkdtemp(`${folder}.partial-`);
  try {
    await install(scratch, join(scratch, "prefix"));
    await rm(folder, { recursive: true, force: true });
    await rename(join(scratch, "prefix"), folder);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function succeed(command: string, args: string[], options: RunOptions): Promise<string> {
  const { status, stdout, stderr } = await runToEnd(command, args, options);
  if (status === 0) return stdout;
  const lastLine = (stderr.trim() || stdout.trim()).split("\n").at(-1);
  throw new HallpassError("unavailable", `${basename(command)} ${args.at(-1)}: ${lastLine}`);
}

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
