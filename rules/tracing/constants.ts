// The names that policies and events use for the kernel's numbers.

function numbered(prefix: string, names: string, first = 0): ReadonlyMap<string, number> {
  return new Map(
    names
      .trim()
      .split(/\s+/)
      .map((name, at) => [prefix + name, first + at]),
  );
}

function prefixed(prefix: string, numbers: Record<string, number>): ReadonlyMap<string, number> {
  return new Map(Object.entries(numbers).map(([name, number]) => [prefix + name, number]));
}

export const capabilityBits = numbered(
  "CAP_",
  `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE
  NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN
  SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE
  MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`,
);

export const socketConstants = {
  family: prefixed("AF_", {
    UNSPEC: 0,
    UNIX: 1,
    INET: 2,
    INET6: 10,
    NETLINK: 16,
    PACKET: 17,
    ALG: 38,
    VSOCK: 40,
    XDP: 44,
  }),
  protocol: prefixed("IPPROTO_", { IP: 0, ICMP: 1, TCP: 6, UDP: 17, ICMPV6: 58, SCTP: 132, RAW: 255, MPTCP: 262 }),
  type: prefixed("SOCK_", { STREAM: 1, DGRAM: 2, RAW: 3, RDM: 4, SEQPACKET: 5, PACKET: 10 }),
  state: numbered(
    "TCP_",
    "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING NEW_SYN_RECV",
    1,
  ),
};

export function nameOfNumber(names: ReadonlyMap<string, number>, number: number): string {
  for (const [name, it] of names) if (it === number) return name;
  return String(number);
}

export function capabilitiesIn(bits: bigint): string[] {
  return [...capabilityBits].flatMap(([name, bit]) => ((bits >> BigInt(bit)) & 1n ? name : []));
}
