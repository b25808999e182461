/** The files of a pipeline, relative to its configuration. `init` and the local stack both keep to it. */
export const layout = {
  config: "hallpass.yaml",
  rootPrivateKey: "keys/root.key",
  serverConfig: "nats/server.conf",
  accounts: "nats/accounts.conf",
  pipelineCredentials: "nats/pipeline.nk",
  observerCredentials: "nats/observer.nk",
  notifierPassword: "nats/notifier.password",
  authority: "nats/ca.crt",
  authorityKey: "nats/ca.key",
  serverCertificate: "nats/server.crt",
  serverKey: "nats/server.key",
  cluster: (name: string) => `clusters/${name}`,
} as const;

export const keyFiles = { root: "keys/root.pub", list: "keys/list.json", signing: "keys/pipeline.key" } as const;

/** The mode of a file that holds no secret. */
export const publicMode = 0o644;
