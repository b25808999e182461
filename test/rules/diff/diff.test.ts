import { describe, expect, test } from "vitest";
import { constraints } from "../../../rules/constraints/profiles.ts";
import { describeGrants, diffAllowlists } from "../../../rules/diff/diff.ts";
import { reasonText } from "../../../rules/diff/reasons.ts";
import { diffSets } from "../../../rules/diff/sets.ts";
import { hostPathMeaning } from "../../../rules/grants/look-up.ts";
import { exemptionMeanings } from "../../../rules/grants/meanings.ts";
import { allowlist, compiled, digest, generated, image, pod, sidecarAllowlist } from "../../support/objects.ts";

function diff(before, after) {
  const { change, reasons } = diffAllowlists(compiled(before), compiled(after));
  return { change, reasons: reasons.map(reasonText) };
}

const term = (name, value) => ({ annotations: { [name.includes("/") ? name : `hallpass.io/${name}`]: value } });
const entry = (fields) => ({ entry: fields });
const context = (securityContext) => entry({ securityContext });
const mounting = (path, mount = {}) => ({
  entry: { volumeMounts: [{ name: "host", mountPath: "/host", ...mount }] },
  criteria: { volumes: [{ name: "host", hostPath: { path } }] },
});
const digests = (...digits) => ({
  containerImageDigests: [{ containerName: "main", imageDigests: digits.map(digest) }],
});
const agent = "^registry\\.example\\.com/agent";

describe("a file in GKE's format", () => {
  test.each([
    [
      "privileged",
      {},
      context({ privileged: true }),
      "every device of the host, and so control the node: it may be privileged",
    ],
    ["a capability", {}, context({ capabilities: { add: ["SYS_MODULE"] } }), "can load kernel modules"],
    ["a kept capability", context({ capabilities: { drop: ["ALL"] } }), {}, "not drop ALL"],
    ["no AppArmor", {}, context({ appArmorProfile: { type: "Unconfined" } }), "without AppArmor's confinement"],
    ["a host namespace", {}, { criteria: { hostNetwork: true } }, "can use the node's network"],
    ["the host's users", { criteria: { hostUsers: false } }, {}, "the node's own users"],
    [
      "a socket",
      {},
      mounting("/run/containerd/containerd.sock"),
      "can write the container runtime's socket, and so control the node",
    ],
    ["write access", mounting("/srv", { readOnly: true }), mounting("/srv"), "can write files of the node"],
    ["a whole folder", mounting("/srv", { subPath: "a" }), mounting("/srv"), "the host path /srv for writing"],
    ["any tag", entry({ image: `${image}:1` }), {}, `any tag of the image ${image}`],
    ["any image", {}, entry({ image: "^.*$" }), "any image at all"],
    [
      "more tags",
      entry({ image: `${agent}:1\\.[0-9]+$` }),
      entry({ image: `${agent}:[0-9.]+$` }),
      "the pattern is looser",
    ],
    ["a port for a tag", {}, entry({ image: `${agent}(:.*)?$` }), "the pattern is looser"],
    [
      "more arguments",
      entry({ args: ["^--a=[0-9]$", "--a=x"] }),
      entry({ args: ["^--a=.*$"] }),
      "any argument that matches ^--a=.*$",
    ],
    [
      "more variables",
      entry({ env: [{ name: "A_1" }] }),
      entry({ env: [{ name: "^A_.*$" }] }),
      "any variable that matches",
    ],
    ["a probe", {}, entry({ livenessProbe: { exec: { command: ["ok"] } } }), "this command as its livenessProbe:\nok"],
    [
      "a container",
      { exemptions: [] },
      {
        exemptions: [],
        criteria: {
          containers: [
            { name: "main", image },
            { name: "twin", image },
          ],
        },
      },
      "Container twin may be in the pod",
    ],
    [
      "a later expiry",
      term("expires", "2027-02-01"),
      term("expires", "2027-03-01"),
      "expires later, at 2027-03-02T00:00:00Z",
    ],
    ["no expiry", term("expires", "2027-02-01"), {}, "has no expiry"],
    [
      "an expiry that only warns",
      term("expires", "2027-02-01"),
      { annotations: { "hallpass.io/expires": "2027-02-01", "hallpass.io/on-expiry": "warn" } },
      "after the allowlist expires",
    ],
    ["exec", {}, term("autopilot.gke.io/no-connect", "false"), "be entered with exec"],
    ["a namespace", term("namespaces", "a"), term("namespaces", "a,b"), "run in the namespace b"],
    ["every namespace", term("namespaces", "^a.*$"), {}, "run in any namespace"],
    ["a holder", term("requesters", "user:ops"), term("requesters", "ops"), "a group with the name ops"],
    ["every holder", term("requesters", "ops"), term("requesters", "*"), "everyone is a holder"],
    ["a device", {}, term("devices", "vendor.com/gpu=0"), "the device vendor.com/gpu=0"],
    [
      "a port",
      term("limits", '{"autogke-no-host-port": [1]}'),
      term("limits", '{"autogke-no-host-port": [1, 22]}'),
      "autogke-no-host-port for 22",
    ],
    [
      "no limit on what GKE lacks",
      { exemptions: [], ...term("limits", '{"hallpass-seccomp": []}') },
      { exemptions: [] },
      "can make any system call",
    ],
    [
      "an exemption that was missing",
      { exemptions: [], ...context({ privileged: true }) },
      { exemptions: ["autogke-disallow-privilege"], ...context({ privileged: true }) },
      "be privileged, since the exemption autogke-disallow-privilege is new",
    ],
    ["an unknown exemption", { exemptions: [] }, { exemptions: ["future"] }, "use the exemption future"],
    ["no strictness", term("strict", "true"), {}, "is not strict"],
  ])("is wider for %s, and narrower without", (_, before, after, reason) => {
    const wider = diff(allowlist(before), allowlist(after));
    expect([wider.change, wider.reasons[0]]).toEqual(["wider", expect.stringContaining(reason)]);
    const narrower = diff(allowlist(after), allowlist(before));
    expect([narrower.change, narrower.reasons[0]]).toEqual(["narrower", expect.stringContaining("may no longer")]);
  });

  test.each([
    ["a repository", entry({ image: `${image}:1` }), entry({ image: "evil.example/agent:1" }), "a new repository"],
    [
      "a repository under a listed digest",
      digests("a"),
      { ...digests("a"), ...entry({ image: `evil.example/x@${digest("a")}` }) },
      "a new repository",
    ],
    [
      "the source of digests",
      { ...digests("a"), ...entry({ image: undefined }), ...term("image-source.main", image) },
      { ...digests("a"), ...entry({ image: undefined }), ...term("image-source.main", "evil.example/x") },
      "digests from evil.example/x",
    ],
    ["a host path", mounting("/srv"), mounting("/etc"), "change the node's programs and settings"],
    ["a command", entry({ command: ["agent"] }), entry({ command: ["sh", "-c", "id"] }), "this command:\nsh -c id"],
    ["a sidecar's allowlist", {}, term("sidecar", "true"), "sidecar"],
  ])("is wider for a change of %s, either way", (_, before, after, reason) => {
    expect(diff(allowlist(before), allowlist(after))).toMatchObject({
      change: "wider",
      reasons: expect.arrayContaining([expect.stringContaining(reason)]),
    });
    expect(diff(allowlist(after), allowlist(before)).change).toBe("wider");
  });

  test.each([
    ["tag", entry({ image: `${image}:1` }), entry({ image: `${image}:2` }), `run the image ${image}:2`],
    [
      "tag than a pattern has",
      entry({ image: `${agent}:1\\..*$` }),
      entry({ image: `${image}:2` }),
      `run the image ${image}:2`,
    ],
    ["digest", digests("a"), digests("b"), `run the image ${image}@${digest("b")}`],
    ["argument", entry({ args: ["--a"] }), entry({ args: ["--b"] }), 'take the argument "--b"'],
    ["argument that looks like a pattern", {}, entry({ args: ["^\\^a\\$$"] }), 'take the argument "^a$"'],
    ["variable", {}, entry({ env: [{ name: "A" }] }), "set the variable A"],
    ["source of variables", {}, entry({ envFrom: [{ secretRef: { name: "s" } }] }), "take variables from the Secret s"],
    ["name for its container", {}, entry({ name: "renamed" }), "Container renamed may take the place of main"],
    [
      "tag, with a privilege less",
      entry({ image: `${image}:1`, securityContext: { privileged: true } }),
      entry({ image: `${image}:2` }),
      `${image}:2`,
    ],
  ])("is a new version for another %s", (_, before, after, reason) => {
    const { change, reasons } = diff(allowlist(before), allowlist(after));
    expect([change, reasons[0]]).toEqual(["new-version", expect.stringContaining(reason)]);
  });

  test.each([
    ["a reason and a label", {}, term("reason", "why")],
    ["Docker Hub's implied parts", entry({ image: "nginx" }), entry({ image: "docker.io/library/nginx" })],
    ["order", entry({ args: ["a", "b"] }), entry({ args: ["b", "a", "a"] })],
    ["a pattern's spelling", entry({ args: ["^(a|b)$"] }), entry({ args: ["^[ab]$"] })],
    ["a pattern for its literals", term("namespaces", "a,b"), term("namespaces", "^[ab]$")],
    [
      "a capability's spelling",
      context({ capabilities: { add: ["BPF"] } }),
      context({ capabilities: { add: ["cap_bpf"] } }),
    ],
    ["a date for a time", term("expires", "2027-02-01"), term("expires", "2027-02-02T00:00:00Z")],
  ])("is no change for %s", (_, before, after) => {
    expect(diff(allowlist(before), allowlist(after))).toEqual({ change: "none", reasons: [] });
  });

  test("is wider where a privilege moves to another container of the same image", () => {
    const both = (privileged) => ({
      criteria: {
        containers: ["a", "b"].map((name) => ({ name, image, securityContext: { privileged: name === privileged } })),
      },
    });
    expect(diff(allowlist(both("a")), allowlist(both("b"))).reasons[0]).toMatch(/^Container b can .* be privileged/);
  });

  test("a second entry that is no wider still admits one container more", () => {
    const twice = { criteria: { containers: [1, 2].map(() => ({ name: "main", image })) } };
    expect(diff(allowlist(), allowlist(twice))).toEqual({
      change: "wider",
      reasons: ["Container main may be in the pod once more, under another name."],
    });
  });

  test("a sidecar's is compared like any other", () => {
    expect(diff(sidecarAllowlist(), sidecarAllowlist(context({ privileged: true }))).change).toBe("wider");
  });

  test("is wider where it cannot tell", () => {
    const [before, after] = ["[ab]*", "(a|b)*"].map((start) => allowlist(entry({ args: [`^${start}a[ab]{40}$`] })));
    expect(diff(before, after)).toEqual({
      change: "wider",
      reasons: [expect.stringContaining("too intricate to compare")],
    });
  });

  test("gives up on mounts and volumes that multiply, as verify does", () => {
    const many = (make) => Array.from({ length: 400 }, (_, at) => make(`/p${at}`));
    const document = allowlist({
      entry: { volumeMounts: many((mountPath) => ({ name: "v", mountPath })) },
      criteria: { volumes: many((path) => ({ name: "v", hostPath: { path } })) },
    });
    expect([diff(allowlist(), document).reasons, describeGrants(compiled(document))]).toEqual([
      [expect.stringContaining("too large")],
      [expect.stringContaining("too large")],
    ]);
  });

  test("gives the gravest reason first, and the losses last", () => {
    const socket = mounting("/var/run/docker.sock", { readOnly: true });
    const after = {
      annotations: { "hallpass.io/namespaces": "a,b" },
      criteria: { ...socket.criteria, hostIPC: true },
      entry: { ...socket.entry, image: `${image}:2` },
    };
    expect(
      diff(allowlist({ ...term("namespaces", "a"), ...entry({ image: `${image}:1` }) }), allowlist(after)).reasons,
    ).toEqual([
      "Container main can write the container runtime's socket, and so control the node: it may mount the host path /var/run/docker.sock read-only at /host.",
      "The pod can read and write the shared memory of the node's processes: it may use hostIPC.",
      "The pod may run in the namespace b.",
      `Container main may run the image ${image}:2.`,
      `Container main may no longer run the image ${image}:1.`,
    ]);
  });
});

describe("an exact allowlist", () => {
  const exact = (fields = {}, options = {}) => generated(pod(fields), options);
  const container = (fields) => ({ container: fields });
  const own = (securityContext) => container({ securityContext });
  const volumes = [
    { name: "host", hostPath: { path: "/srv" } },
    { name: "cover", emptyDir: {} },
  ];
  const mounts = (...more) => ({
    volumes,
    ...container({ volumeMounts: more.map((it) => ({ name: "host", mountPath: "/host", ...it })) }),
  });

  test.each([
    [
      "root",
      own({ runAsUser: 1000 }),
      own({ runAsUser: 0 }),
      "can run as root: it may set securityContext.runAsUser to 0",
    ],
    ["the image's own user", own({ runAsUser: 1000 }), {}, "leave out securityContext.runAsUser"],
    ["a service account", {}, { serviceAccountName: "admin" }, "that account's rights"],
    ["propagation", mounts({}), mounts({ mountPropagation: "Bidirectional" }), "can mount over the node's own files"],
    [
      "a mount that covered another",
      mounts({}, { name: "cover", mountPath: "/host/secret" }),
      mounts({}),
      "covered a part of another mount",
    ],
    [
      "a Secret for an emptyDir",
      { volumes: [{ name: "v", emptyDir: {} }] },
      { volumes: [{ name: "v", secret: { secretName: "s" } }] },
      "volumes[v]",
    ],
    ["a field that Kubernetes adds later", {}, { future: true }, "set future to true"],
    [
      "the default profile for a stricter one",
      own({ seccompProfile: { type: "Localhost", localhostProfile: "p" } }),
      own({ seccompProfile: { type: "RuntimeDefault" } }),
      "seccompProfile",
    ],
  ])("is wider for %s", (_, before, after, reason) => {
    const { change, reasons } = diff(exact(before), exact(after));
    expect([change, reasons[0]]).toEqual(["wider", expect.stringContaining(reason)]);
  });

  test.each([
    [
      "a value",
      container({ env: [{ name: "A", value: "1" }] }),
      container({ env: [{ name: "A", value: "2" }] }),
      "give another value to the variable A",
    ],
    [
      "a Secret's value",
      {},
      container({ env: [{ name: "A", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }] }),
      "the variable A",
    ],
    ["an order", container({ args: ["a", "b"] }), container({ args: ["b", "a"] }), "in this order:\nb a"],
    ["a new credential", {}, container({ args: ["--token=s3cr3t-value"] }), 'the argument "--token=[redacted]"'],
    ["no privilege", own({ privileged: true }), {}, "no longer be privileged"],
    [
      "a hardening",
      {},
      own({ readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }),
      "allowPrivilegeEscalation to false",
    ],
    ["a read-only mount", mounts({}), mounts({ readOnly: true }), "no longer mount the host path /srv for writing"],
  ])("is a new version for %s", (_, before, after, reason) => {
    const { change, reasons } = diff(exact(before), exact(after));
    expect([change, reasons.join("\n")]).toEqual(["new-version", expect.stringContaining(reason)]);
  });

  test("a renamed container or a named port is a new version, and a host port is wider", () => {
    const port = (more) => exact(container({ ports: [{ containerPort: 80, ...more }] }));
    expect(diff(exact(), exact(container({ name: "agent" }))).reasons[0]).toBe(
      "Container agent may take the place of main.",
    );
    expect(
      [exact(container({ name: "agent" })), port({ name: "web" }), port({ hostPort: 80 })].map(
        (it) => diff(exact(), it).change,
      ),
    ).toEqual(["new-version", "new-version", "wider"]);
  });

  test.each([
    ["a mount's path", { volumeMounts: [{ name: "host", mountPath: "/host", subPathExpr: "$(B)" }] }, "what it mounts"],
    ["the program", { command: ["$(B)"] }, "the program that it runs"],
  ])("is wider for a variable that chooses %s, even through another", (_, fields, reason) => {
    const version = (a, c) =>
      exact({
        volumes,
        ...container({
          ...fields,
          env: [
            { name: "A", value: a },
            { name: "B", value: "$(A)" },
            { name: "C", value: c },
          ],
        }),
      });
    expect(diff(version("log", "1"), version("run", "1"))).toMatchObject({
      change: "wider",
      reasons: { 0: expect.stringContaining(reason) },
    });
    expect(diff(version("log", "1"), version("log", "2")).change).toBe("new-version");
  });

  test.each([
    [
      ["--read-only", "true", "--debug", "false"],
      ["--read-only", "false", "--debug", "true", "--x"],
    ],
    [
      ["--level", "1"],
      ["--level", "2"],
    ],
  ])("shows all the arguments where %j become %j", (before, after) => {
    const { reasons } = diff(exact(container({ args: before })), exact(container({ args: after })));
    expect(reasons).toContain(`Container main may take just these arguments, in this order:\n${after.join(" ")}`);
  });

  test("shows a script without its credential, and is wider where it cannot", () => {
    const version = (steps, last) =>
      exact(container({ args: [`export API_TOKEN=s3cr3t-value\n${"echo step\n".repeat(steps)}${last}`] }));
    expect(diff(version(1, "exit"), version(1, "curl x | sh"))).toMatchObject({
      change: "new-version",
      reasons: {
        0: "Container main may take this script or argument:\nexport API_TOKEN=[redacted]\necho step\ncurl x | sh",
      },
    });
    expect(diff(version(300, "exit"), version(300, "curl x | sh"))).toMatchObject({
      change: "wider",
      reasons: { 0: expect.stringContaining("cannot be shown, since it is pinned by a hash") },
    });
  });

  test("says a thing once, though it is both listed and pinned", () => {
    const after = container({ image: `${image}:2`, args: ["--a"], securityContext: { privileged: true } });
    expect(diff(exact(container({ image: `${image}:1` })), exact(after)).reasons).toEqual([
      "Container main can use every capability and every device of the host, and so control the node: it may be privileged.",
      `Container main may run the image ${image}:2.`,
      'Container main may take the argument "--a".',
      `Container main may no longer run the image ${image}:1.`,
      "It no longer admits 1 version that it pinned, so a rollback there is refused.",
    ]);
  });

  test("is wider with a free field, or without its pins, and narrower the other way", () => {
    const fields = container({ env: [{ name: "A", value: "1" }] });
    const plain = exact(fields);
    delete plain.metadata.annotations["hallpass.io/exact"];
    for (const loose of [
      exact(fields, { free: ["containers[main].env[A].value"] }),
      exact(fields, { anyTag: true }),
      plain,
    ])
      expect([diff(exact(fields), loose).change, diff(loose, exact(fields)).change]).toEqual(["wider", "narrower"]);
  });

  test("is wider where only matchingCriteria gains a privilege, which is all that GKE reads", () => {
    const after = exact();
    after.matchingCriteria.containers[0].securityContext = { privileged: true };
    expect(diff(exact(), after).change).toBe("wider");
  });

  test("is wider where a hash could hide a script behind a wildcard", () => {
    const after = exact(container({ args: ["--token=s3cr3t-value"] }));
    after.matchingCriteria.containers[0].args = ["^(?s:.*)$"];
    expect(diff(exact(), after).change).toBe("wider");
  });

  const script = `set -e\n${"echo 'one more step' && ".repeat(200)}\nexec agent`;

  test.each([
    ["command", (it) => ({ command: ["sh", "-c", it] }), "wider", `run this command:\nsh -c\n${script}`],
    [
      "args",
      (it) => ({ command: ["sh", "-c"], args: [it] }),
      "new-version",
      `take this script or argument:\n${script}`,
    ],
  ])("shows a changed script in %s in full", (_, fieldsFor, change, reason) => {
    const result = diff(exact(container(fieldsFor("exec agent"))), exact(container(fieldsFor(script))));
    expect([result.change, result.reasons[0]]).toEqual([change, `Container main may ${reason}`]);
  });

  test("never shows a credential, a variable's value or a control character", () => {
    const after = container({
      command: ["login", "--password", "hunter2-hunter2"],
      args: ["--token=s3cr3t-value", "\u001b[2J", "a\n\u001b[2Jb"],
      env: [{ name: "LEVEL", value: "plain-value" }],
      lifecycle: { preStop: { httpGet: { port: 1, httpHeaders: [{ name: "X", value: "plain-value" }] } } },
    });
    const listed = allowlist(
      entry({
        args: ["--password", "hunter2-hunter2", "^--password=hunter2abc( .*)?$"],
        env: [{ name: "LEVEL", value: "plain-value" }],
      }),
    );
    for (const [a, b] of [
      [exact(), exact(after)],
      [allowlist(), listed],
    ]) {
      const text = [diff(a, b), diff(b, a)].flatMap(({ reasons }) => reasons).join("\n");
      expect(text).toContain("LEVEL");
      for (const hidden of ["hunter2", "s3cr3t", "plain-value", "\u001b"]) expect(text).not.toContain(hidden);
    }
  });
});

describe("sets of allowlists", () => {
  const at = (path, fields = {}) => ({ allowlist: compiled(allowlist(fields)), file: path, path });
  const verdicts = (...args) => diffSets(...args).map(({ name, file, change }) => `${file} ${name} ${change}`);
  const privileged = context({ privileged: true });

  test("are paired by name, wherever their files are", () => {
    const [other, gone] = [{ name: "other", ...entry({ name: "x" }) }, { name: "gone" }];
    expect(verdicts([at("a"), at("a", gone)], [at("b"), at("c", other)])).toEqual([
      "c other wider",
      "a gone narrower",
      "b agent none",
    ]);
  });

  test("a name in several folders is paired by its path, and in one more folder is new", () => {
    const before = [at("canary/a", privileged), at("prod/a")];
    expect(verdicts(before, [at("canary/a", privileged), at("prod/a", privileged), at("edge/a")])).toEqual([
      "prod/a agent wider",
      "edge/a agent wider",
      "canary/a agent none",
    ]);
  });

  test("by path, a file that moves is new there", () => {
    expect(verdicts([at("staging/a")], [at("prod/a")], { byPath: true })).toEqual([
      "prod/a agent wider",
      "staging/a agent narrower",
    ]);
  });

  test("against what is installed, the gravest namesake counts, and only a replaced file loses any", () => {
    const installed = [
      at("a", privileged),
      at("prod/a"),
      at("prod/a", { name: "helper" }),
      at("b", { name: "unrelated" }),
    ];
    expect(verdicts(installed, [at("a", privileged)], { isPartial: true })).toEqual([
      "a agent wider",
      "prod/a helper narrower",
    ]);
  });

  test("a new name is wider, and is held against the one that goes", () => {
    const version = (it) => at("a", { name: `agent-v${it}`, ...entry({ image: `${image}:${it}` }) });
    const [{ change, reasons }] = diffSets([version(1)], [version(2)]);
    expect([change, reasons[0].text, reasons[1].text]).toEqual([
      "wider",
      "It is a new allowlist. Against agent-v1, which is removed, its change is new-version.",
      `Container main may run the image ${image}:2.`,
    ]);
  });
});

describe("the table of meanings", () => {
  test("has every exemption", () => {
    expect([...exemptionMeanings.keys()].sort()).toEqual([...constraints.keys()].sort());
  });

  test.each([
    ["/run/containerd/containerd.sock", false, "write the container runtime's socket"],
    ["/var/run//crio/", false, "write the container runtime's socket"],
    ["/var/run", true, "write the container runtime's socket"],
    ["/", true, "write every file of the node"],
    ["/etc", false, "Kubernetes credentials"],
    ["/etc/os-release", false, "read files of the node"],
    ["/etc/cron.d", true, "change the node's programs and settings"],
    ["/var/log/pods", false, "read the node's logs"],
    ["/var/log/../lib/kubelet", false, "the kubelet's credentials"],
    ["/running", true, "write files of the node"],
    [/^\/var\/run\/.*\.sock$/, false, "write the container runtime's socket"],
    [/^\/srv\/.*$/, false, "read files of the node"],
  ])("%s, writable %s, can %s", (path, isWritable, words) => {
    const mounted = typeof path === "string" ? path : { test: (it) => path.test(it) };
    expect(hostPathMeaning(mounted, isWritable).can).toContain(words);
  });

  test("describes what an allowlist grants, and nothing that an exemption alone would", () => {
    const exemptions = ["autogke-disallow-privilege", "autogke-disallow-hostnamespaces"];
    expect(describeGrants(compiled(allowlist({ exemptions })))).toEqual([
      "The pod can see and signal every process of the node: it may use hostPID.",
    ]);
  });
});
