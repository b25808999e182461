import { copyFileSync, mkdirSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { Executables } from "../../../agents/node/inventory/executables.ts";
import { bytesOf } from "../../../clients/files/file-bytes.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { findProgram } from "../../../infra/programs/programs.ts";
import { readBuild } from "../../../rules/binaries/read-build.ts";
import { modulesOf } from "../../../rules/binaries/versions.ts";
import { idOfBuild } from "../../../schemas/images/build.ts";
import { hallpass, outputOf } from "../../support/command.ts";
import { realBinaries } from "../../support/go.ts";
import { Scratch } from "../../support/scratch.ts";
import { judge, percentile, printRow, timed } from "../figures.ts";

const rounds = 5;

/**
 * The scan is what a node agent does for a file that it has not seen. It reads functions too, which syft does not, so the
 * reading of modules is also timed alone. syft is a whole run of its Go cataloger, and its
 * start is also timed alone, on an empty folder.
 */
export async function benchScan() {
  const scratch = new Scratch();
  try {
    const search = { progress: console.error };
    const [full, empty] = [scratch.path("binaries"), scratch.path("empty")];
    for (const folder of [full, empty]) mkdirSync(folder);
    const names = [...realBinaries.plain, ...realBinaries.damaged];
    for (const name of names) copyFileSync(await findProgram(name, search), join(full, name));
    const [program, env] = [
      await findProgram("syft", search),
      { HOME: scratch.root, SYFT_CHECK_FOR_APP_UPDATE: "false" },
    ];
    const syft = (folder) =>
      outputOf(
        runToEnd(
          program,
          [
            "scan",
            `dir:${folder}`,
            "-q",
            "--override-default-catalogers=go-module-binary-cataloger",
            "--select-catalogers=-file",
            "-o",
            "purls",
          ],
          { env },
        ),
      );

    const times = { scan: [], command: [], syft: [], start: [], modules: [] };
    const found = { ours: 0, syft: 0 };
    for (let round = 0; round < rounds; round++) {
      times.scan.push(
        await timed(async () => Object.assign(found, { ours: await scan(names.map((name) => join(full, name))) })),
      );
      times.modules.push(await timed(() => readModules(names.map((name) => join(full, name)))));
      times.command.push(await timed(() => outputOf(hallpass(["inspect", full, "-o", "json"]))));
      times.syft.push(
        await timed(async () => Object.assign(found, { syft: (await syft(full)).trim().split("\n").length })),
      );
      times.start.push(await timed(() => syft(empty)));
    }
    const [ours, command, whole, start, modules] = Object.values(times).map((samples) => percentile(samples, 50));
    printRow(`Ten binaries, median of ${rounds}`, "ms", "Modules");
    printRow("Hallpass's scan", ours.toFixed(1), String(found.ours));
    printRow("Its first round, before any code is warm", times.scan[0].toFixed(1));
    printRow("Its modules alone", modules.toFixed(1));
    printRow("syft", whole.toFixed(0), String(found.syft));
    printRow("Ratio to the scan, and to its modules", (whole / ours).toFixed(1), (whole / modules).toFixed(0));
    printRow(
      "syft less its start, and its ratio to the modules",
      (whole - start).toFixed(0),
      ((whole - start) / modules).toFixed(0),
    );
    printRow("A whole run of hallpass inspect, and the ratio", command.toFixed(0), (whole / command).toFixed(0));
    judge("modules at least 30 times as fast as syft", whole >= 30 * modules);
  } finally {
    scratch.remove();
  }
}

/** Returns how many different modules it found. */
async function scan(files: string[]) {
  const [executables, verdicts] = [new Executables([]), []];
  for (const file of files) verdicts.push(await executables.verdictOn(file, () => true));
  return new Set(
    verdicts.flatMap(({ json }) => modulesOf(JSON.parse(json)).map(({ path, version }) => `${path}@${version}`)),
  ).size;
}

async function readModules(files: string[]) {
  for (const file of files) {
    const handle = await open(file);
    idOfBuild(await readBuild(bytesOf(handle, (await handle.stat()).size)));
    await handle.close();
  }
}
