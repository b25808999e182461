/** `stack.json`, which exists while a local stack is ready. The cluster's fields are `null` without an API server. */
export interface StackFile {
  version: 1;
  kubeconfig: string | null;
  /** The default source's folder. */
  bucket: string;
  admissionUrl: string | null;
  /** The file of admission's certificate. */
  admissionCa: string | null;
  /** The cluster agent's. */
  metricsUrl: string | null;
  /** With `--node`: the gateway, and the file of its certificate. */
  gatewayUrl: string | null;
  gatewayCa: string | null;
  /** The fleet's page. */
  uiUrl: string | null;
  natsUrl: string;
  /** The file of the pipeline's NKey. */
  natsCredentials: string;
  pids: Record<string, number>;
}
