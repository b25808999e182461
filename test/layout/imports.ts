import { isBuiltin } from "node:module";
import { posix } from "node:path";

/** What each folder of the source may import, beside itself. */
export const mayImport: Record<string, string[]> = {
  schemas: [],
  rules: ["schemas"],
  clients: ["schemas"],
  functions: ["schemas", "rules", "clients"],
  "agents/cluster": ["schemas", "rules", "clients"],
  "agents/node": ["schemas", "rules", "clients"],
  infra: ["schemas", "rules", "clients", "functions", "agents"],
  cli: ["schemas", "rules", "clients", "functions", "agents", "infra"],
};

/** The layers of `rules/`, lowest first. A folder imports only from its own layer and those below. */
export const layers: Record<string, string[]> = {
  /** Reading, writing and signing data. It knows nothing of pods. */
  formats: ["collections", "text", "patterns", "documents", "catalog", "signatures", "certificates", "binaries"],
  /** What a pod is, and which privileges it needs. */
  pods: ["images", "workload", "constraints", "exact", "owners"],
  /** What one uploaded document means. */
  policies: ["allowlist", "matching", "grants", "diff", "cdi", "tracing", "approvals", "upload"],
  /** What a cluster answers to one request. */
  decisions: ["admission", "holders", "outage", "generation", "nodes", "machines", "review"],
  /** What is installed, running and recorded over time. */
  fleet: [
    "sync",
    "events",
    "advisories",
    "inventory",
    "drift",
    "revocation",
    "export",
    "use",
    "archive",
    "status",
    "preview",
    "exclusions",
  ],
};

/** The folders that do no I/O, and the only modules of Node's that they may import. */
const pureModules: Record<string, string[]> = {
  schemas: ["node:crypto", "node:path", "node:util"],
  rules: ["node:crypto", "node:path", "node:util", "node:zlib"],
};

/** Static, type-only, bare and dynamic imports, and re-exports. Biome's own rules know no layers or folders. */
const anImport = /\b(?:from\s*|import\s*|(?:import|tsImport|require)\(\s*)["'`]([^"'`\s]+)["'`]/g;

type Graph = Map<string, Set<string>>;

/** All that is wrong with the imports of some files, which are given as their texts by their paths. */
export function importErrors(files: Record<string, string>): string[] {
  const errors: string[] = [];
  const [ofFiles, ofFolders]: Graph[] = [new Map(), new Map()];
  for (const [file, text] of Object.entries(files)) {
    if (!rowFor(mayImport, file)) errors.push(`${file} is in no folder of the table`);
    if (isIn(file, "rules") && layerOf(file) < 0) errors.push(`${file} is in no folder that has a layer`);
    for (const [, name] of text.matchAll(anImport)) {
      const isOurs = name.startsWith(".");
      const target = isOurs ? posix.join(posix.dirname(file), name) : name;
      const reason = isOurs ? wrongDirection(file, target) : wrongModule(file, target);
      if (reason) errors.push(`${file} imports ${target}: ${reason}`);
      if (!isOurs) continue;
      addEdge(ofFiles, file, target);
      const [from, to] = [file, target].map(folderOf);
      if (from !== to) addEdge(ofFolders, from, to);
    }
  }
  return [...errors, ...[ofFiles, ofFolders].flatMap(cyclesIn).map((cycle) => `import cycle: ${cycle.join(" -> ")}`)];
}

function wrongDirection(file: string, target: string): string | undefined {
  const row = rowFor(mayImport, file);
  if (!row || target === "package.json") return undefined;
  if (![row, ...mayImport[row]].some((it) => isIn(target, it))) return `${row}/ may not import that folder`;
  return layerOf(file) >= 0 && layerOf(target) > layerOf(file) ? "that is a higher layer" : undefined;
}

function wrongModule(file: string, name: string): string | undefined {
  if (isIn(`${name}/`, "nats") && !isIn(file, "clients/nats")) return "only clients/nats/ imports the NATS library";
  const row = rowFor(pureModules, file);
  return row && isBuiltin(name) && !pureModules[row].includes(name) ? `${row}/ does no I/O` : undefined;
}

function isIn(path: string, folder: string): boolean {
  return path.startsWith(`${folder}/`);
}

function rowFor(table: Record<string, string[]>, file: string): string | undefined {
  return Object.keys(table).find((folder) => isIn(file, folder));
}

function layerOf(file: string): number {
  return Object.values(layers).findIndex((folders) => folders.some((it) => isIn(file, `rules/${it}`)));
}

/** In `rules/`, a subfolder counts as part of the folder that has the layer. */
function folderOf(file: string): string {
  const parts = posix.dirname(file).split("/");
  return `${(isIn(file, "rules") ? parts.slice(0, 2) : parts).join("/")}/`;
}

function addEdge(graph: Graph, from: string, to: string): void {
  graph.set(from, (graph.get(from) ?? new Set<string>()).add(to));
}

/** One cycle for each edge that leads back into a depth-first walk. */
function cyclesIn(graph: Graph): string[][] {
  const seen = new Set<string>();
  const walk = (node: string, path: string[]): string[][] => {
    if (path.includes(node)) return [[...path.slice(path.indexOf(node)), node]];
    if (seen.has(node)) return [];
    seen.add(node);
    return [...(graph.get(node) ?? [])].flatMap((next) => walk(next, [...path, node]));
  };
  return [...graph.keys()].flatMap((node) => walk(node, []));
}
