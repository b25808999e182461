import { isRecord, itemsAt, textAt, valueAt } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { patternOf } from "../exact/path.ts";
import { printable } from "../text/printable.ts";
import type { Gain } from "./gain.ts";
import { fieldGain, itemNamed, less, type PinnedPair } from "./pinned-fields.ts";
import { otherValue } from "./variables.ts";

/** Another variable is another version, unless Kubernetes puts it into a mount's path or the program's name. */
export function pinnedVariableGain(mismatch: Mismatch, pair: PinnedPair): Gain {
  const [field, name] = patternOf(mismatch.path);
  const gain: Gain = field === "env" ? gainOf(name, pair) : { ...fieldGain(mismatch), gravity: "version" };
  const uses = [
    [
      "host",
      "that chooses what it mounts",
      itemsAt(pair.now, ["volumeMounts"]).map((it) => valueAt(it, ["subPathExpr"])),
    ],
    ["code", "that chooses the program that it runs", [valueAt(pair.now, ["command", 0])]],
  ] as const;
  for (const [gravity, since, texts] of uses) {
    const names = variablesBehind(texts, pair);
    const isUsed = names === "any" || (field === "env" && name !== undefined ? names.has(name) : names.size > 0);
    if (isUsed) return { gravity, may: gain.may, since };
  }
  return gain;
}

function gainOf(name: string | undefined, pair: PinnedPair): Gain {
  if (name === undefined) return { gravity: "version", may: "set its variables in another order" };
  const [now, before] = [pair.now, pair.before].map((it) => itemNamed(name, it, "env"));
  const [variable, source] = [`the variable ${printable(name, 1024)}`, valueAt(now, ["valueFrom"])];
  if (now === undefined) return less(`go without ${variable}`, ["env", name]);
  if (source !== undefined)
    return { gravity: "version", may: `take ${variable} from ${printable(JSON.stringify(source), 600)}` };
  return before === undefined ? { gravity: "version", may: `set ${variable}` } : otherValue(name);
}

/** The variables that some texts refer to as `$(NAME)`, directly or through others. A hash could refer to any. */
function variablesBehind(texts: readonly unknown[], { now, budget }: PinnedPair): ReadonlySet<string> | "any" {
  const [pending, names, env] = [[...texts], new Set<string>(), itemsAt(now, ["env"])];
  for (const text of pending) {
    if (isRecord(text)) return "any";
    if (typeof text !== "string") continue;
    for (const [, name = ""] of text.matchAll(/\$\(([^()]*)\)/g)) {
      if (names.has(name)) continue;
      names.add(name);
      budget.spend(env.length);
      for (const it of env) if (textAt(it, ["name"]) === name) pending.push(valueAt(it, ["value"]));
    }
  }
  return names;
}
