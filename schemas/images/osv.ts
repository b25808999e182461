import * as z from "zod";

// The parts of an OSV advisory that decide what it affects.

const names = z.array(z.string()).nullish();

const rangeEvent = z
  .object({ introduced: z.string(), fixed: z.string(), last_affected: z.string(), limit: z.string() })
  .partial()
  .refine((event) => Object.keys(event).length === 1, "Give one of introduced, fixed, last_affected and limit.");

const ownEcosystems = ["Go", "crates.io"];

/** A misspelling here would match nothing, and make a program look clean. */
const affectedPackage = z
  .object({ ecosystem: z.string(), name: z.string() })
  .refine(
    ({ ecosystem }) =>
      ownEcosystems.every((own) => own === ecosystem || own.toLowerCase() !== ecosystem.trim().toLowerCase()),
    { path: ["ecosystem"], error: `Write ${ownEcosystems.join(" or ")}.` },
  )
  .refine(({ ecosystem, name }) => !ownEcosystems.includes(ecosystem) || /^[!-~]*[\w~/]$/.test(name), {
    path: ["name"],
    error: "Give a module's path or a crate's name, with nothing around it.",
  });

const affected = z.object({
  package: affectedPackage.optional(),
  ranges: z.array(z.object({ type: z.string(), events: z.array(rangeEvent) })).nullish(),
  versions: names,
  ecosystem_specific: z
    .object({
      imports: z.array(z.object({ goos: names, goarch: names })).nullish(),
      /** Versions that Go's database could not put in its own order. */
      custom_ranges: z.array(z.unknown()).nullish(),
    })
    .nullish(),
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
