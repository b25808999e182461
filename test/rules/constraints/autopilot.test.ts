import { expect, test } from "vitest";
import { image, needsIn, pod } from "../../support/objects.ts";

const needs = (fields) => needsIn("autopilot", pod({ hostPID: false, ...fields }));
const context = (securityContext) => ({ container: { securityContext } });
const mounting = (path, readOnly) => ({
  volumes: [{ name: "v", hostPath: { path } }],
  container: { volumeMounts: [{ name: "v", mountPath: "/m", readOnly }] },
});
const privileged = [{ name: "other", image, securityContext: { privileged: true } }];

test.each([
  ["autogke-disallow-privilege", context({ privileged: true })],
  ["autogke-disallow-privilege", { initContainers: privileged }],
  ["autogke-disallow-privilege", { ephemeralContainers: privileged }],
  ["autogke-disallow-hostnamespaces", { hostPID: true }],
  ["autogke-disallow-hostnamespaces", { hostIPC: true }],
  ["autogke-disallow-hostnamespaces", { hostNetwork: true, container: { ports: [{ hostPort: 80 }] } }],
  ["autogke-no-write-mode-hostpath", mounting("/etc", true)],
  ["autogke-no-write-mode-hostpath", mounting("/var/log", false)],
  ["autogke-no-write-mode-hostpath", mounting("/var/logs", true)],
  ["autogke-no-write-mode-hostpath", mounting("/var/log/../lib", true)],
  ["autogke-no-write-mode-hostpath", mounting("/var/log/..\\..\\Windows", true)],
  ["autogke-no-write-mode-hostpath", mounting("var/log", true)],
  [
    "autogke-no-write-mode-hostpath",
    { ...mounting("/dev/sda"), container: { volumeDevices: [{ name: "v", devicePath: "/d" }] } },
  ],
  ["autogke-default-linux-capabilities", context({ capabilities: { add: ["CHOWN", "NET_ADMIN"] } })],
  ["autogke-default-linux-capabilities", context({ capabilities: { add: ["cap_sys_admin"] } })],
  ["autogke-default-linux-capabilities", context({ capabilities: { add: ["ALL"] } })],
  ["autogke-no-host-port", { container: { ports: [{ hostPort: 80 }] } }],
  ["hallpass-host-process", context({ windowsOptions: { hostProcess: true } })],
  ["hallpass-host-process", { securityContext: { windowsOptions: { hostProcess: true } } }],
  ["hallpass-proc-mount", context({ procMount: "Unmasked" })],
  ["hallpass-sysctls", { securityContext: { sysctls: [{ name: "kernel.msgmax" }] } }],
  ["hallpass-volume-types", { volumes: [{ name: "v", gitRepo: {} }] }],
  ["hallpass-volume-types", { volumes: [{ name: "v", inventedLater: {} }] }],
])("%s is needed for %j", (exemption, fields) => {
  expect(needs(fields)).toEqual([exemption]);
});

test.each([
  {},
  context({ privileged: false, procMount: "Default", capabilities: { add: ["NET_RAW", "sys_ptrace"], drop: ["ALL"] } }),
  mounting("/var/log", true),
  mounting("/var//log/./pods/", true),
  { volumes: [{ name: "unmounted", hostPath: { path: "/" } }] },
  { container: { ports: [{ containerPort: 80, hostPort: 0 }] } },
  { securityContext: { sysctls: [{ name: "net.ipv4.tcp_syncookies" }] } },
  { volumes: [{ name: "a" }, { name: "b", csi: {} }, { name: "c", image: {} }, { name: "d", secret: {} }] },
])("nothing is needed for %j", (fields) => {
  expect(needs(fields)).toEqual([]);
});
