import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { chromium } from "playwright-core";
import { installedProgram, libraryPathOf } from "../../infra/programs/programs.ts";
import { writeFile } from "./scratch.ts";

/** Real Chromium, which can resolve no name and so reaches only loopback. */
export function openBrowser() {
  const executablePath = installedProgram("chromium");
  const unpacked = libraryPathOf(join(dirname(executablePath), "../../bin/chromium"));
  return chromium.launch({
    executablePath,
    args: ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    env: {
      ...process.env,
      LD_LIBRARY_PATH: `${unpacked}:${unpacked.split(":")[0]}/pulseaudio`,
      ...fontsBeside(executablePath),
    },
  });
}

/** A machine with no browser of its own may have no fonts but those that came with this one. */
function fontsBeside(program: string) {
  const fonts = join(dirname(program), "../../share/fonts");
  if (existsSync("/etc/fonts/fonts.conf") || !existsSync(fonts)) return {};
  const alias = (from, to) => `<alias><family>${from}</family><prefer><family>${to}</family></prefer></alias>`;
  const aliases =
    alias("sans", "DejaVu Sans") + alias("sans-serif", "DejaVu Sans") + alias("monospace", "DejaVu Sans Mono");
  return {
    FONTCONFIG_FILE: writeFile(
      join(fonts, "fonts.conf"),
      `<fontconfig><dir>${fonts}</dir><cachedir>${fonts}/cache</cachedir>${aliases}</fontconfig>`,
    ),
  };
}
