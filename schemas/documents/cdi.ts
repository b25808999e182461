import * as z from "zod";

// The Container Device Interface, with the proposed `deviceCgroupRules`.

/** In order. */
export const cdiVersions = ["0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0", "0.8.0", "1.0.0", "1.1.0", "1.2.0"] as const;
export type CdiVersion = (typeof cdiVersions)[number];

const [kindPart, namePart] = ["[A-Za-z](?:[\\w.-]*[A-Za-z0-9])?", "[A-Za-z0-9](?:[\\w.:-]*[A-Za-z0-9])?"];
const wholeName = new RegExp(`^${kindPart}/${kindPart}=${namePart}$`);

/** `vendor/class=name` */
export function isDeviceName(text: string): boolean {
  return wholeName.test(text);
}

/** It is made on demand, since `check` reads this file and seldom meets a spec. */
function define() {
  const list = <T extends z.ZodType>(item: T) => z.array(item).optional();
  const filled = z.string().min(1, "Give a value.");
  const id = z
    .int()
    .min(0, "Give 0 or more.")
    .max(2 ** 32 - 1, "It must fit in 32 bits.");
  const env = list(z.string().regex(/^[^=]+=/, "Write NAME=VALUE."));
  const annotations = z.record(z.string(), z.string()).optional();

  const edits = z.strictObject({
    env,
    deviceNodes: list(
      z.strictObject({
        path: filled,
        hostPath: z.string().optional(),
        type: z.enum(["b", "c", "u", "p", ""]).optional(),
        major: id.optional(),
        minor: id.optional(),
        fileMode: id.optional(),
        permissions: z
          .string()
          .regex(/^([rwm]*|none)$/, "Give letters from rwm, or none.")
          .optional(),
        uid: id.optional(),
        gid: id.optional(),
      }),
    ),
    deviceCgroupRules: list(
      z.strictObject({
        type: z.enum(["c", "b"]),
        major: id.min(1, "Give one above 0. There is no wildcard."),
        minor: z
          .int()
          .min(-1, "Give 0 or more, or -1 for every minor.")
          .max(2 ** 32 - 1)
          .optional(),
        permissions: z
          .string()
          .regex(/^[rwm]*$/, "Give letters from rwm.")
          .optional(),
      }),
    ),
    mounts: list(
      z.strictObject({
        hostPath: filled,
        containerPath: filled,
        type: z.string().optional(),
        options: list(z.string()),
      }),
    ),
    hooks: list(
      z.strictObject({
        hookName: z.enum(["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"]),
        path: filled,
        args: list(z.string()),
        env,
        timeout: z.int().optional(),
      }),
    ),
    netDevices: list(z.strictObject({ hostInterfaceName: filled, name: filled })),
    additionalGids: list(id),
    intelRdt: z
      .strictObject({
        closID: z
          .string()
          .regex(/^(\/|(?!\.\.?$)[^/\n]{0,4095})$/, "Give a folder's name, or / for the root.")
          .optional(),
        l3CacheSchema: z.string().optional(),
        memBwSchema: z.string().optional(),
        schemata: list(z.string()),
        enableMonitoring: z.boolean().optional(),
        enableCMT: z.boolean().optional(),
        enableMBM: z.boolean().optional(),
      })
      .optional(),
  });

  const spec = z.strictObject({
    cdiVersion: z
      .string()
      .overwrite((text) => text.replace(/^v/, ""))
      .pipe(z.enum(cdiVersions)),
    kind: z.string().regex(new RegExp(`^${kindPart}/${kindPart}$`), "Write it like vendor.com/class."),
    annotations,
    devices: z
      .array(
        z.strictObject({
          name: z.string().regex(new RegExp(`^${namePart}$`), "Use letters and digits, with - _ . or : inside."),
          annotations,
          containerEdits: edits,
        }),
      )
      .min(1, "List at least one."),
    containerEdits: edits.optional(),
  });
  return { edits, spec };
}

let defined: ReturnType<typeof define> | undefined;

export function cdi(): ReturnType<typeof define> {
  defined ??= define();
  return defined;
}

export type CdiSpec = z.infer<ReturnType<typeof define>["spec"]>;
export type Edits = z.infer<ReturnType<typeof define>["edits"]>;
export type Edit<Kind extends keyof Edits> = NonNullable<Edits[Kind]> extends (infer Item)[] ? Item : never;
