import { readdirSync, readFileSync } from "node:fs";
import * as z from "zod";
import { reviewPath } from "../../agents/cluster/install/webhooks.ts";
import { createProgram } from "../../cli/program.ts";
import { functions } from "../../functions/table.ts";
import { chartValues } from "../../infra/chart/source/values.ts";
import { constraints } from "../../rules/constraints/profiles.ts";
import { authorizerRoutes } from "../../schemas/kubernetes/machines.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { eventNames } from "../../schemas/messages/event-names.ts";
import { eventType } from "../../schemas/messages/events.ts";
import { nodeRoutes } from "../../schemas/messages/node-api.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { jsonSchemas } from "../../schemas/output/json-schemas.ts";

export interface Name {
  /** As `surface.txt` has it, such as `command hallpass check --cluster`. */
  id: string;
  isDocumented: boolean;
}

const pages = readdirSync("docs").filter((name) => name.endsWith(".md") && name !== "contributing.md");
const examples = readdirSync("examples", { recursive: true }).filter((name) => /\.\w+$/.test(name));

const manual = [
  ...["README.md", ...pages.map((name) => `docs/${name}`)].map(codeIn),
  ...examples.map((name) => read(`examples/${name}`)),
].join("\n");

/** Every name that the code offers. Kinds whose names are ordinary words are looked for only on their own page. */
export function surface(): Name[] {
  const schemas = { ...jsonSchemas(), values: z.toJSONSchema(chartValues, { io: "input" }) };
  const subjectNames = Object.values(subjects).map((it) => withStars(typeof it === "function" ? it("A", "B") : it));
  const functionNames = functions.map(({ name }) => name);
  const [architecture, events] = [codeIn("docs/architecture.md"), codeIn("docs/events.md")];
  return [
    ...commandsOf(createProgram(), "command"),
    ...["index.ts", "cdk.ts"].flatMap((file) => named(`export ${file}`, exportsOf(file), manual)),
    ...named("import", importPaths(), withStars(manual)),
    ...named("subject", subjectNames, withStars(manual)),
    ...named("route", routes(), manual),
    ...named("stream", Object.values(streams), manual),
    ...named("function", functionNames, architecture),
    ...eventNames.map((name) => ({ id: `event ${eventType(name)}`, isDocumented: shows(events, name) })),
    ...named("metric", metricNames(), manual),
    ...named("annotation", Object.values(annotation), manual),
    ...named("exemption", [...constraints.keys()], manual),
    // Each of these schemas describes a file that users keep, or is the manual's description of an output.
    ...Object.entries(schemas)
      .flatMap(([name, schema]) => fieldsOf(schema, name))
      .map((path) => ({ id: `field ${path}`, isDocumented: true })),
  ];
}

/** The names in `surface.txt`. */
export function promisedNames(): string[] {
  return read("test/compatibility/surface.txt")
    .split("\n")
    .filter((line) => line && !line.startsWith("#"))
    .flatMap(expandBraces);
}

function expandBraces(line: string): string[] {
  const [, before, choices, after] = /^(.*?)\{(.*?)\}(.*)$/.exec(line) ?? [];
  return choices ? choices.split(", ").flatMap((choice) => expandBraces(before + choice + after)) : [line];
}

function read(file: string): string {
  return readFileSync(file, "utf8");
}

/** A page's code blocks and code spans. A word in a sentence names nothing. */
function codeIn(page: string): string {
  return [...read(page).matchAll(/```\w*(.*?)```|`([^`]+)`/gs)].map(([, block, span]) => block ?? span).join("\n");
}

/** Whether `name` is in `text`, and not only as a part of a longer name. */
function shows(text: string, name: string): boolean {
  const start = name.startsWith("/") ? "" : "(?<![\\w-])";
  return new RegExp(`${start}${name.replace(/[$.*]/g, "\\$&")}(?![\\w-])`).test(text);
}

function named(kind: string, names: string[], text: string): Name[] {
  return names.map((name) => ({ id: `${kind} ${name}`, isDocumented: shows(text, name) }));
}

function commandsOf(command, above: string): Name[] {
  const id = `${above} ${command.name()}`;
  const options = command.options.flatMap(({ long, short, required, optional, argChoices = [] }) => [
    ...[long, short ?? []].flat().map((flag) => ({
      id: `${id} ${flag}${required || optional ? " VALUE" : ""}`,
      isDocumented: shows(manual, flag),
    })),
    ...named(`${id} ${long}`, argChoices, manual),
  ]);
  const names = [
    { id, isDocumented: true },
    ...command.registeredArguments.map((_, at) => ({ id: `${id} ARGUMENT-${at + 1}`, isDocumented: true })),
    ...options,
    ...command.commands.flatMap((it) => commandsOf(it, id)),
  ];
  return shows(manual, command.name()) ? names : names.map((name) => ({ ...name, isDocumented: false }));
}

function exportsOf(file: string): string[] {
  return [...read(file).matchAll(/^export (?:type )?\{([^}]*)\}/gm)].flatMap(([, names]) =>
    names.match(/\w+(?=\s*(,|$))/g),
  );
}

function importPaths(): string[] {
  return Object.keys(JSON.parse(read("package.json")).exports).map((path) => path.replace(".", "hallpass"));
}

/** Gives one spelling to a placeholder, which is in capitals, and to NATS's wildcards. */
function withStars(text: string): string {
  return text.replace(/(?<=[./])([A-Z]+\b|>)/g, "*");
}

function routes(): string[] {
  const inline = ["agents/cluster/runtime/probes.ts", "functions/hosts/push-server.ts"].flatMap(
    (file) => read(file).match(/(?<=")\/\w+(?=")/g) ?? [],
  );
  return [...Object.values(nodeRoutes), ...Object.values(authorizerRoutes), reviewPath, ...inline];
}

function metricNames(): string[] {
  return readdirSync("agents/cluster", { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .flatMap((name) => [...read(`agents/cluster/${name}`).matchAll(/metrics\.\w+\(\s*"(\w+)"/g)])
    .map(([, name]) => name);
}

/** The leaves alone. An event's are under its name. The manual names a denial's `shape`, and not what is in it. */
function fieldsOf(schema, path: string): string[] {
  if (path === "event.denied.data.shape") return [path];
  const event = eventNames.find((name) => eventType(name) === schema.properties?.type?.const);
  const parent = event ? `${path}.${event}` : path;
  const inner = [
    ...Object.entries(schema.properties ?? {}).flatMap(([name, it]) => fieldsOf(it, `${parent}.${name}`)),
    ...[schema.items ?? [], schema.anyOf ?? [], schema.oneOf ?? []].flat().flatMap((it) => fieldsOf(it, path)),
  ];
  return inner.length > 0 ? inner : [path];
}
