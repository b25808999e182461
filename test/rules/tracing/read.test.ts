import { describe, expect, test } from "vitest";
import { formatField } from "../../../rules/documents/problems.ts";
import { policiesOfHost, policiesOfPod } from "../../../rules/nodes/tracing-assignment.ts";
import { unique } from "../../../rules/text/order.ts";
import { callsOf, numbersOfCall } from "../../../rules/tracing/calls.ts";
import { readPolicy } from "../../../rules/tracing/read.ts";
import { argIs, argsOf, doing, onSeek, policy, tracedPodNamed } from "../../support/tracing/objects.ts";

const fieldErrorsOf = (spec, namespace?) =>
  (readPolicy(policy("p", spec, namespace)).fieldErrors ?? []).map(
    ({ path, message }) => `${formatField(path)}: ${message}`,
  );
const kprobe = (call, more = {}) => ({ kprobes: [{ call, ...more }] });
const inKernel = (call, selector, args = []) => kprobe(call, { syscall: false, args, selectors: [selector] });

test.each([
  [{}, "spec: the policy has no hook"],
  [{ ...onSeek(), hostSelector: { matchLabels: { a: "b" } } }, "spec.hostSelector: hosts cannot"],
  [{ ...onSeek(), containerSelector: { matchLabels: { image: "x" } } }, "containerSelector.matchLabels.image"],
  [{ ...onSeek(), podSelector: { matchExpressions: [{ key: "a", operator: "In" }] } }, "values: missing"],
  [{ ...onSeek(), options: [{ name: "policy-mode", value: "audit" }] }, "is not a mode"],
  [kprobe("sys_opne"), 'call: "sys_opne" is not a system call'],
  [kprobe("sys_open", { syscall: false }), "is a system call"],
  [kprobe("__ia32_sys_write"), "32-bit programs alone"],
  [onSeek({ matchBinaries: undefined, ...doing("Sigkill") }), "matchBinaries: it has no entries"],
  ...["security_file_send_sigiotask", "security_skb_classify_flow", "security_task_kill"].map((name) => [
    inKernel(name, doing("Sigkill")),
    "bystander",
  ]),
  [kprobe("list:absent"), "there is no list"],
  [kprobe("sys_open", { return: true }), "returnArg: missing"],
  [kprobe("sys_open", { args: argsOf("file") }), "args[0].type: this hook has no argument of the type file"],
  [onSeek({ matchData: [] }), "matchData: not supported"],
  [onSeek({ matchBinaries: [{ operator: "In", values: ["curl"] }] }), "starts with /"],
  [onSeek({ matchBinaries: [{ operator: "In", values: ["/a"], followChildren: true }] }), "followChildren"],
  [onSeek({ matchCapabilities: [{ operator: "In", values: ["CAP_SYSADMIN"] }] }), "not a name"],
  [onSeek(argIs(4, "Equal", 1)), "args has no argument 4"],
  [onSeek(argIs(1, "Prefix", "1")), "is not supported for the type int64"],
  [onSeek(argIs(0, "Equal", "4294967296")), "does not fit in 32 bits"],
  [onSeek(argIs(0, "Equal")), "values: missing"],
  [onSeek(doing("Override", { argError: -1 })), "only on security hooks"],
  [onSeek(doing("Sigkill", { rateLimit: "1m" })), "only Post"],
  [onSeek(...Array(33).fill({})), "limit of 64"],
  [inKernel("security_file_open", doing("Override", { argError: 1 })), "argError: 1 is not an error"],
  [inKernel("ip_rcv", doing("Sigkill")), "bystander"],
  [inKernel("tcp_close", argIs(0, "DAddr", "10.0.0.0/33"), argsOf("sock")), "is not an address"],
  [inKernel("fd_install", argIs(1, "Prefix", ""), argsOf("", "file")), "the empty text"],
  [inKernel("fd_install", argIs(1, "Equal", "x".repeat(252)), argsOf("", "file")), "limit of 251 bytes"],
])("refusal %#: %j", (spec, message) => {
  expect(fieldErrorsOf(spec)).toEqual([expect.stringContaining(message)]);
});

test("a namespaced policy may not select the host or use uprobes", () => {
  const spec = { hostSelector: {}, uprobes: [{ path: "/bin/sh", symbols: ["main"] }] };
  expect([fieldErrorsOf(spec), fieldErrorsOf(spec, "shop").map((it) => it.split(":")[0])]).toEqual([
    [],
    ["spec.hostSelector", "spec.uprobes"],
  ]);
});

test("a policy is the same after it has been stored, nulls included", () => {
  const { policy: first } = readPolicy(policy("p", { ...onSeek(), hostSelector: {}, podSelector: null }));
  expect(readPolicy(JSON.parse(JSON.stringify(first.document))).policy).toEqual(first);
});

describe("which containers a policy has", () => {
  const web = { ...tracedPodNamed("web", {}, ["main", "side"]), namespace: "shop", serviceAccount: "default" };
  const namespaceKey = "k8s:io.kubernetes.pod.namespace";
  const asking = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
  const installed = (selectors, namespace?, bounds = []) => [
    { policy: readPolicy(policy("p", { ...onSeek(), ...selectors }, namespace)).policy, bounds },
  ];
  const chosen = (...args) => {
    const { all, containers } = policiesOfPod(installed(...args), web);
    return web.containers
      .filter((_, at) => all.length + containers[at].policies.length > 0)
      .map(({ name }) => name)
      .join();
  };

  test.each([
    [{ podSelector: { matchLabels: { [namespaceKey]: "shop" } } }, "main,side"],
    [{ podSelector: asking(namespaceKey, "NotIn", "shop") }, ""],
    [{ podSelector: asking("absent", "NotIn", "x") }, "main,side"],
    [{ podSelector: asking("constructor", "Exists") }, ""],
    [{ podSelector: asking("pod", "DoesNotExist") }, ""],
    [{ containerSelector: asking("name", "NotIn", "main") }, "side"],
    [{ containerSelector: asking("repo", "In", "registry.example/main") }, "main"],
  ])("%j has %j", (selectors, names) => expect(chosen(selectors)).toBe(names));

  test("a namespace, or a binding on its path, narrows it", () => {
    const bound = [{ namespaces: /^tools$/ }];
    expect([chosen({}, "shop"), chosen({}, "tools"), chosen({}, undefined, bound)]).toEqual(["main,side", "", ""]);
    expect([policiesOfHost(installed({})), policiesOfHost(installed({}, undefined, bound))]).toEqual([[0], []]);
  });
});

test.each(["x64", "i386", "arm64", "arm32"])(
  "on %s, no number belongs to two of the calls that a 64-bit program has",
  (abi) => {
    const numbers = unique(callsOf("x64"))
      .filter((name) => name !== "-")
      .flatMap((name) => numbersOfCall(name, abi));
    expect(numbers).toEqual(unique(numbers));
  },
);
