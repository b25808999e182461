interface NatsServerPlan {
  listen: string;
  storeDir: string;
  tls?: { certificate: string; key: string };
}

/** A nats-server configuration, which takes its accounts from `accounts.conf` beside it. */
export function natsServerConfig({ listen, storeDir, tls }: NatsServerPlan): string {
  const quote = (text: string) => JSON.stringify(text);
  return [
    "# Start NATS with: nats-server --config THIS_FILE",
    "# It is yours to edit. If you move it to another machine, take accounts.conf too, and correct the paths below.",
    `listen: ${quote(listen)}`,
    "# NATS may use three quarters of the disk that is free at its start. If that is shared or small, set max_file_store here.",
    `jetstream: { store_dir: ${quote(storeDir)} }`,
    ...(tls ? [`tls: { cert_file: ${quote(tls.certificate)}, key_file: ${quote(tls.key)} }`] : []),
    "include ./accounts.conf",
    "",
  ].join("\n");
}
