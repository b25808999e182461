import type { FunctionSet } from "./function-set.ts";

// The linker writes `gopkg.in/yaml%2ev2.(*Tree[go.shape.int]).Walk.func1`, where an advisory has the package
// `gopkg.in/yaml.v2` and the symbol `Tree.Walk`.

/** Stands for a package in which any function will do. */
const anySymbol = "";

/** The compiler names an inlined function's closure for the caller, as `main.main.Handler.func1`, with no word of its package. */
const unknownPackage = "";

/** What the compiler appends for a closure, a loop's body, a `defer` or a `go`, and the numbers of a package's `init`s. */
const generated = /^(?:func|deferwrap|gowrap)?\d+$/;

/** Calls `add` with each package and symbol that a name in `.gopclntab` stands for. */
export function symbolsOf(name: string, add: (path: string, symbol: string) => void): void {
  const open = name.indexOf("[");
  const plain = open < 0 ? name : name.slice(0, open) + name.slice(Math.max(open, name.lastIndexOf("]")) + 1);
  const receiver = plain.indexOf("(");
  const dot = plain.indexOf(".", plain.lastIndexOf("/", receiver < 0 ? plain.length : receiver));
  if (dot <= 0 || /^(?:type[:.]|go:)/.test(name)) return;
  const path = plain.slice(0, dot);
  // `-fm` is a method as a value, and `-range1` is the body of a loop.
  const words = plain
    .slice(dot + 1)
    .replace(/[(*)]|-\w+/g, "")
    .split(".");
  const [first = "", second] = words;
  add(path, anySymbol);
  add(path, second === undefined || generated.test(second) ? first : `${first}.${second}`);
  // A function that only returns a closure may be inlined to nothing, and leave the closure as its only trace.
  for (let at = plain[dot + 1] === "(" ? 2 : 1; at < words.length - 1; at++) {
    const [before, word = "", after = ""] = [words[at - 1], words[at], words[at + 1]];
    if (generated.test(word) || !generated.test(after)) continue;
    if (!plain.includes(`(*${before}).${word}.`)) add(unknownPackage, word);
    if (at > 1) add(unknownPackage, `${before}.${word}`);
  }
}

/** Whether a program has this function or, without one, this package. It is `unknown` if it may have a closure of the function's. */
export function holds(functions: FunctionSet, importPath: string, symbol?: string): boolean | "unknown" {
  // The linker escapes the dots that would be taken for the end of the path.
  const path = importPath.replace(/[^/]*$/, (last) => last.replaceAll(".", "%2e"));
  const hasPackage = functions.has(path, anySymbol);
  if (symbol === undefined) return hasPackage;
  const plain = symbol.replace(/[(*)]|\[.*\]/g, "");
  if (functions.has(unknownPackage, plain)) return hasPackage || "unknown";
  return hasPackage && functions.has(path, plain);
}
