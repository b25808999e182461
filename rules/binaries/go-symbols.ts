import { type FunctionSet, FunctionSetBuilder } from "./function-set.ts";

// The linker writes `gopkg.in/yaml%2ev2.(*Tree[go.shape.int]).Walk.func1`, where an advisory has the package
// `gopkg.in/yaml.v2` and the symbol `Tree.Walk`.

/** Stands for a package in which any function will do. */
const anySymbol = "";

/**
 * A function that returns a closure may be inlined to nothing. The closure is then named for the caller, as
 * `main.main.Handler.func1`, with no word of the package that it came from.
 */
const unknownPackage = "";

/** After the package: a function or a type, and perhaps a method. `-fm` is a method as a value, and `-range1` a loop's body. */
const leadingWords = /(?:\(\*)?([^.)-]*)\)?(?:\.(?!(?:func|deferwrap|gowrap)?\d+(?:$|[.-]))([^.(-]+))?/y;

/** The function or method just before the last closure, unless that is the first word. */
const closureOwner = /(?:\.\(\*([^.)]+)\)|(?:^|\.)([^.)]+))\.(?!(?:init|(?:func)?\d+)\.)([^.()]+)\.(?:func)?\d+$/;

/** Gathers the packages and symbols that the names in `.gopclntab` stand for. */
export class GoSymbols {
  readonly set = new FunctionSetBuilder();
  hasRuntime = false;
  #prefix = "";
  #path = "";

  addFunction(name: string): void {
    this.hasRuntime ||= name === "runtime.main";
    const open = name.indexOf("[");
    const plain = open < 0 ? name : name.slice(0, open) + name.slice(Math.max(open, name.lastIndexOf("]")) + 1);
    const receiver = plain.indexOf("(");
    const dot = plain.indexOf(".", plain.lastIndexOf("/", receiver < 0 ? plain.length : receiver));
    if (dot <= 0 || plain.startsWith("type:") || plain.startsWith("go:")) return;
    if (plain.slice(0, dot) !== this.#prefix) {
      this.#prefix = plain.slice(0, dot);
      // GOFIPS140 links a frozen copy of these packages, under its version.
      this.#path = this.#prefix.replace(/(?<=^crypto\/internal\/fips140)\/v\d[^/]*/, "");
      this.set.add(this.#path, anySymbol);
    }
    leadingWords.lastIndex = dot + 1;
    const [, first = "", method] = leadingWords.exec(plain) ?? [];
    const [symbol, end] = [method ? `${first}.${method}` : first, leadingWords.lastIndex];
    const isNew = this.set.add(this.#path, symbol);
    const [, pointer, outer, inner] = (end < plain.length && closureOwner.exec(plain.slice(dot + 1))) || [];
    // A method comes before its own closures.
    if (!inner || (!isNew && `${outer}.${inner}` === symbol)) return;
    this.set.add(unknownPackage, `${pointer ?? outer}.${inner}`);
    if (!pointer) this.set.add(unknownPackage, inner);
  }

  /** A dependency's source file shows its package, even if all of its code is under its callers' names. */
  addFile(file: string): void {
    const folder = file.slice(0, Math.max(0, file.lastIndexOf("/")));
    const path = /^.*\/(?:vendor|pkg\/mod)\/(.+)|^([^/].*@.*)/.exec(folder)?.findLast(Boolean);
    // The module cache writes a capital as `!a`. What the standard library vendors keeps `vendor/` in its name.
    if (path && !/(?:^|\/src\/|^cmd\/)vendor\/golang\.org\//.test(folder))
      this.set.add(linked(path.replace(/@[^/]*/, "").replace(/!(.)/g, (_, it: string) => it.toUpperCase())), anySymbol);
  }
}

/** Whether a program has this function or, without one, this package. */
export function holds(functions: FunctionSet, importPath: string, symbol = anySymbol): boolean {
  const path = linked(importPath);
  return functions.has(path, anySymbol) && functions.has(path, plainSymbol(symbol));
}

/** Whether it has this package, and a closure from a function of this name in some package. */
export function mayHoldClosure(functions: FunctionSet, importPath: string, symbol: string): boolean {
  return holds(functions, importPath) && functions.has(unknownPackage, plainSymbol(symbol));
}

/** An advisory that a person wrote may have `(*Tree[T]).Walk`. */
function plainSymbol(symbol: string): string {
  return symbol.replace(/[(*)]|\[.*\]/g, "");
}

/** The linker escapes the dots that would be taken for the end of the path. */
function linked(importPath: string): string {
  const last = importPath.lastIndexOf("/") + 1;
  return importPath.slice(0, last) + importPath.slice(last).replaceAll(".", "%2e");
}
