import { printable } from "../text/printable.ts";
import { type Constraint, celList } from "./constraint.ts";

/** The safe set of Kubernetes 1.37: namespaced, and with no effect on other pods. */
const safe = new Set([
  "kernel.shm_rmid_forced",
  "net.ipv4.ip_local_port_range",
  "net.ipv4.ip_local_reserved_ports",
  "net.ipv4.ip_unprivileged_port_start",
  "net.ipv4.ping_group_range",
  "net.ipv4.tcp_fin_timeout",
  "net.ipv4.tcp_keepalive_intvl",
  "net.ipv4.tcp_keepalive_probes",
  "net.ipv4.tcp_keepalive_time",
  "net.ipv4.tcp_notsent_lowat",
  "net.ipv4.tcp_rmem",
  "net.ipv4.tcp_slow_start_after_idle",
  "net.ipv4.tcp_syncookies",
  "net.ipv4.tcp_wmem",
]);

export const sysctls: Constraint = {
  exemption: "hallpass-sysctls",
  limitedBy: "value",
  violations: (spec) =>
    (spec.securityContext?.sysctls ?? [])
      .filter(({ name }) => !safe.has(name))
      .map(({ name }) => ({
        field: "securityContext.sysctls",
        does: `sets unsafe sysctl ${printable(name)}`,
        value: name,
      })),
  filter: { pod: `pod.?sysctls.orValue([]).exists(s, !(s.name in ${celList(safe)}))` },
};
