import type { Build, BuildModule } from "../../schemas/images/build.ts";
import type { AdvisoryMatch } from "../advisories/match.ts";
import { modulesOf, orderable, stdlib } from "../binaries/versions.ts";
import { unique } from "../text/order.ts";

/** A build, and what is said of it. */
export interface Listing {
  name: string;
  build: Build | undefined;
  advisories: AdvisoryMatch[];
  /** Where it is or runs, by a property's name. */
  properties: [string, string][];
}

/** CycloneDX 1.6. Each build is an application, and a module that several have is one library. */
export function cycloneDxOf(listings: readonly Listing[], version: string): object {
  const libraries = new Map<string, object>();
  const refOf = (build: Build, module: Pick<BuildModule, "path" | "version">) => {
    const purl = purlOf(build, module);
    libraries.set(purl, {
      type: "library",
      "bom-ref": purl,
      name: module.path,
      version: module.version ?? undefined,
      purl,
    });
    return purl;
  };
  const applications = listings.map(({ name, build, properties }, at) => ({
    component: {
      type: "application",
      "bom-ref": `build-${at + 1}`,
      name,
      version: build?.module?.version ?? undefined,
      properties: properties.map(([name, value]) => ({ name: `hallpass:${name}`, value })),
    },
    dependsOn: unique(build ? modulesOf(build).map((module) => refOf(build, module)) : []),
    isWhole: build !== undefined && !build.incomplete,
  }));
  const vulnerabilities = vulnerabilitiesIn(listings, refOf);
  const unknown = applications.filter(({ isWhole }) => !isWhole).map(({ component }) => component["bom-ref"]);
  return {
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { tools: { components: [{ type: "application", name: "hallpass", version }] } },
    components: [...applications.map(({ component }) => component), ...libraries.values()],
    dependencies: applications.map(({ component, dependsOn }) => ({ ref: component["bom-ref"], dependsOn })),
    compositions: unknown.length > 0 ? [{ aggregate: "incomplete", dependencies: unknown }] : undefined,
    vulnerabilities,
  };
}

function vulnerabilitiesIn(
  listings: readonly Listing[],
  refOf: (build: Build, module: BuildModule) => string,
): object[] {
  const byId = new Map<string, { facts: object; affects: Map<string, object> }>();
  for (const { build, advisories } of listings) {
    for (const { id, summary, module: path, version, status, reason } of advisories) {
      const notice = status === "notice" && { detail: `A notice: ${reason}`, ratings: [{ severity: "info" }] };
      const found = byId.get(id) ?? { facts: { description: summary ?? undefined, ...notice }, affects: new Map() };
      const ref = build ? refOf(build, { path, version }) : "";
      // Programs that share a module's version may differ in its functions, and the gravest counts.
      if (status === "affected" || !found.affects.has(ref)) {
        const versions = [{ version: version ?? "unknown", status: status === "affected" ? status : "unknown" }];
        found.affects.set(ref, { ref, versions });
      }
      byId.set(id, found);
    }
  }
  return [...byId].map(([id, { facts, affects }]) => ({ id, ...facts, affects: [...affects.values()] }));
}

function purlOf({ kind }: Build, { path, version }: Pick<BuildModule, "path" | "version">): string {
  const known = orderable(version) && (path === stdlib ? orderable(version) : version);
  const name = path.split("/").map(encodeURIComponent).join("/");
  return `pkg:${kind === "rust" ? "cargo" : "golang"}/${name}${known ? `@${encodeURIComponent(known)}` : ""}`;
}
