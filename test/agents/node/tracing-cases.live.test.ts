import { afterAll, beforeAll } from "vitest";
import { objectFileFor } from "../../../infra/build/bpf.ts";
import { describeWith } from "../../support/needs.ts";
import { Scratch } from "../../support/scratch.ts";
import { casesIn } from "../../support/tracing/cases.ts";
import { onThisMachine, play } from "../../support/tracing/driver.ts";
import { caseScene, furnish, selectorScene } from "../../support/tracing/scenes.ts";

describeWith(
  ["root", "cgroups", "go", "clang-14", "libbpf.so.1"],
  "hooks, filters and actions, on this machine's kernel",
  () => {
    const scratch = new Scratch();
    const cases = casesIn(scratch.root).filter(({ needs }) => needs === "syscalls" || needs === "uprobes");
    const kinds = cases.filter(({ name }) =>
      ["exec", "exit", "a system call", "raw_syscalls, with a list", "a uprobe"].includes(name),
    );
    const scenes = [
      caseScene("cases", scratch.root, cases, onThisMachine),
      selectorScene("selectors", scratch.root, kinds, onThisMachine),
    ];
    let outcomes;

    beforeAll(async () => {
      await furnish(scratch.root);
      outcomes = await play(scenes, objectFileFor());
    });
    afterAll(() => scratch.remove());

    for (const scene of scenes) scene.check(() => outcomes);
  },
);
