import { cpSync } from "node:fs";
import { join } from "node:path";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram, libraryPathOf, type Program } from "../../infra/programs/programs.ts";
import { outputOf } from "./command.ts";
import { addBusybox, addProgram } from "./root-folder.ts";
import { writeFile } from "./scratch.ts";

export const imagePrograms: Program[] = ["buildah", "busybox"];
export const busyboxImage = "localhost/busybox:test";
export const hallpassImage = "localhost/hallpass:test";

/** Builds images with buildah, whose store and settings stay in `dir`. Nothing is pulled. */
export function imageBuilder(dir: string) {
  const program = installedProgram("buildah");
  const policy = writeFile(join(dir, "policy.json"), '{"default": [{"type": "insecureAcceptAnything"}]}');
  const store = ["--root", join(dir, "store"), "--runroot", join(dir, "run"), "--storage-driver", "vfs"];
  const env = { ...process.env, LD_LIBRARY_PATH: libraryPathOf(program), TMPDIR: dir };
  const buildah = (verb: string, ...args: string[]) =>
    outputOf(runToEnd(program, [...store, verb, "--signature-policy", policy, ...args], { env }));
  const build = (name: string, ...args: string[]) =>
    buildah("build", "--pull-never", "--isolation=chroot", "--tag", name, ...args);

  async function fromScratch(name: string, fill: (root: string) => void, ...lines: string[]) {
    const context = join(dir, name.replace(/\W/g, "-"));
    fill(join(context, "root"));
    writeFile(
      join(context, "Dockerfile"),
      ["FROM scratch", "COPY root/ /", "ENV PATH=/usr/bin:/bin", ...lines].join("\n"),
    );
    await build(name, context);
  }

  /** Returns the archive, which containerd can import. */
  async function save(name: string) {
    const archive = join(dir, `${name.replace(/\W/g, "-")}.tar`);
    await buildah("push", name, `docker-archive:${archive}:${name}`);
    return archive;
  }

  return {
    /** It sleeps unless given a command, so it also serves as the sandbox image. */
    async busybox() {
      await fromScratch(busyboxImage, addBusybox, 'CMD ["sleep", "2147483647"]');
      return save(busyboxImage);
    },

    /** It has programs in / that only their owner may read, and runs as that user. */
    async withPrograms(name: string, programs: Record<string, string>) {
      const context = join(dir, name.replace(/\W/g, "-"));
      for (const [file, program] of Object.entries(programs)) cpSync(program, join(context, "root", file));
      writeFile(join(context, "Dockerfile"), "FROM scratch\nCOPY --chown=1000 --chmod=500 root/* /\nUSER 1000");
      await build(name, context);
      return save(name);
    },

    /** The project's Dockerfile, on a base that holds only Node 24. */
    async hallpass() {
      const [base, context] = ["localhost/base:test", join(dir, "context")];
      await fromScratch(base, (root) => addProgram(root, installedProgram("node-24"), "usr/bin/node"));
      await outputOf(runToEnd(process.execPath, ["infra/image/gather.js", context]));
      await build(
        hallpassImage,
        "--build-arg",
        `BASE=${base}`,
        "--ignorefile=.dockerignore",
        "--file=Dockerfile",
        context,
      );
      return save(hallpassImage);
    },
  };
}
