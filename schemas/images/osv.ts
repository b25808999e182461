import * as z from "zod";

// The parts of an OSV advisory that decide what it affects.

const names = z.array(z.string()).nullish();

const rangeEvent = z
  .object({ introduced: z.string(), fixed: z.string(), last_affected: z.string(), limit: z.string() })
  .partial()
  .refine((event) => Object.keys(event).length === 1, "Give one of introduced, fixed, last_affected and limit.");

const ranges = z.array(z.object({ type: z.string(), events: z.array(rangeEvent) })).nullish();

export type Ranges = NonNullable<z.infer<typeof ranges>>;

const ownEcosystems = ["Go", "crates.io"];

const lettersOf = (text: string) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "");

/** A misspelling here would match nothing, and make a program look clean. */
const affectedPackage = z
  .object({ ecosystem: z.string(), name: z.string() })
  .refine(
    ({ ecosystem }) => ownEcosystems.every((own) => own === ecosystem || lettersOf(own) !== lettersOf(ecosystem)),
    { path: ["ecosystem"], error: `Write ${ownEcosystems.join(" or ")}.` },
  )
  .refine(({ ecosystem, name }) => !ownEcosystems.includes(ecosystem) || /^[!-~]*[\w~/]$/.test(name), {
    path: ["name"],
    error: "Give a module's path or a crate's name, with nothing around it.",
  });

const affected = z.object({
  package: affectedPackage.optional(),
  ranges,
  versions: names,
  ecosystem_specific: z
    .object({
      /** Go's. A package with no symbols is faulty as a whole. */
      imports: z.array(z.object({ path: z.string().nullish(), symbols: names, goos: names, goarch: names })).nullish(),
      /** Versions that Go's database could not put in its own order. */
      custom_ranges: ranges,
      /** RustSec's. An empty list means all. */
      affects: z.object({ os: names, arch: names }).nullish(),
    })
    .nullish(),
  /** RustSec says here why an advisory is a notice, and no vulnerability. */
  database_specific: z.object({ informational: z.string().nullish() }).nullish(),
});

export type Affected = z.infer<typeof affected>;

export const advisory = z.object({
  id: z.string(),
  aliases: names,
  summary: z.string().nullish(),
  withdrawn: z.string().nullish(),
  affected: z.array(affected).default([]),
});

export type Advisory = z.infer<typeof advisory>;
