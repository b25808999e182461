import { afterAll, beforeAll, expect, test } from "vitest";
import { mechanisms } from "../../schemas/records/tracing-status.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";
import { casesIn } from "../support/tracing/cases.ts";
import { countScene } from "../support/tracing/count-scene.ts";
import { bareGuestNeeds, playInGuest } from "../support/tracing/guest.ts";
import { runnablePolicies } from "../support/tracing/objects.ts";
import { caseScene, exitScene, furnish, selectorScene } from "../support/tracing/scenes.ts";

const dir = "/cases";

describeWith([...bareGuestNeeds, "corpus"], "tracing on a kernel that has LSM, fentry and kprobes", () => {
  const scratch = new Scratch();
  const cases = casesIn(dir);
  const named = (...names) => cases.filter(({ name }) => names.includes(name));
  // The tests on this machine's own kernel have all the rest. These few take the paths that verifiers differ on.
  const again = named(
    "a 32-bit call, by its own number",
    "Postfix on text",
    "matchPIDs followForks",
    "rateLimit",
    "Sigkill",
  );
  const scenes = [
    caseScene("cases", dir, [...cases.filter(({ needs }) => needs !== "syscalls"), ...again]),
    selectorScene(
      "selectors",
      dir,
      named("a tracepoint of a call", "fd_install", "an LSM hook", "Override on a function"),
    ),
    caseScene("without fentry", dir, named("fd_install", "a function's return"), { avoid: ["fentry", "lsm"] }),
    countScene(dir),
    exitScene(dir),
  ];
  let outcomes;

  beforeAll(async () => {
    const corpus = { name: "corpus", call: "apply", args: [runnablePolicies()] };
    // One tracer keeps the hooks that these share, each of which takes seconds to load under emulation.
    const together = { steps: [...scenes[0].steps, corpus, ...scenes[1].steps] };
    outcomes = await playInGuest(scratch, [together, ...scenes.slice(2)], (root) => furnish(root + dir));
  });
  afterAll(() => scratch.remove());

  for (const scene of scenes) scene.check(() => outcomes);

  test("the corpus's policies load unchanged", () => {
    expect(outcomes.corpus).toMatchObject({ mechanisms: [...mechanisms], policies: 26, problems: [] });
  });
});
