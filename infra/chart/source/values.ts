import * as z from "zod";
import { clusterAgentConfig, machineSettings, scopeSettings } from "../../../schemas/config/agent-config.ts";
import { nodeAgentConfig } from "../../../schemas/config/node-config.ts";
import { port } from "../../../schemas/config/settings.ts";

const text = z.string();
const labels = z.record(text, text);
/** Handed to Kubernetes as it is, which checks it. */
const native = z.looseObject({});
const replicas = z.int().min(1).max(100);

function filesNamed(...names: string[]) {
  return { existingSecret: text, files: z.strictObject(Object.fromEntries(names.map((name) => [name, text]))) };
}

/** What `values.schema.json` is made from. Helm checks it after merging `values.yaml`, so little is optional. */
export const chartValues = z.strictObject({
  // Helm adds this when the chart is a dependency of another.
  global: native.optional(),
  image: z.strictObject({
    repository: text,
    tag: text,
    digest: text.regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
    pullSecrets: z.array(text),
  }),
  enforcement: clusterAgentConfig.shape.enforcement.unwrap(),
  agent: z.strictObject({
    config: text,
    ...filesNamed("rootKey", "reportKey", "natsSeed", "natsCa"),
    replicas,
    hostNetwork: z.boolean(),
    dnsPolicy: z.enum(["", "Default", "ClusterFirst", "ClusterFirstWithHostNet"]),
    apiServer: z.strictObject({ host: text, port }),
    ports: z.strictObject({ admission: port.min(1024), metrics: port.min(1024) }),
    drainSeconds: z.int().min(0).max(600),
    priorityClassName: text,
    nodeSelector: labels,
    tolerations: z.array(native),
    podAnnotations: labels,
    resources: native,
  }),
  node: z.strictObject({
    enabled: z.boolean(),
    may: nodeAgentConfig.shape.may.unwrap(),
    inventory: nodeAgentConfig.shape.inventory.unwrap(),
    tracing: nodeAgentConfig.shape.tracing.unwrap().omit({ hostRoot: true }),
    wrapper: z.strictObject({ enabled: z.boolean(), folder: text.regex(/^(\/[\w.-]+){2,}$/), runtime: text.min(1) }),
    rootKey: text,
    perfEvents: z.boolean(),
    cgroupRoot: text.regex(/^(\/sys\/fs\/cgroup\/.+)?$/),
    gatewayUrl: text.regex(/^(https:\/\/.+)?$/),
    seLinuxType: text,
    priorityClassName: text,
    nodeSelector: labels,
    tolerations: z.array(native),
    resources: native,
  }),
  gateway: z.strictObject({
    scope: scopeSettings,
    machines: z.strictObject({
      api: z.enum(["", ...machineSettings.shape.api.options]),
      namespace: text,
      poolLabel: text,
      clientCa: text,
    }),
    tlsSecret: text,
    serviceType: z.enum(["ClusterIP", "NodePort", "LoadBalancer"]),
    replicas,
    hostNetwork: z.boolean(),
    ports: z.strictObject({ nodes: port.min(1024), metrics: port.min(1024) }),
    nodeSelector: labels,
    tolerations: z.array(native),
    resources: native,
  }),
  networkPolicy: z.strictObject({
    enabled: z.boolean(),
    apiServerPorts: z.array(port).min(1),
    metricsFrom: z.array(native),
  }),
  monitoring: z.strictObject({
    enabled: z.literal(["auto", true, false]),
    labels,
    alertLabels: labels,
  }),
  worker: z.strictObject({
    enabled: z.boolean(),
    config: text,
    ...filesNamed("rootKey", "keyList", "signingKey", "natsSeed", "natsCa"),
    replicas,
    nodeSelector: labels,
    serviceAccountAnnotations: labels,
    envFrom: z.array(native),
    volumes: z.array(native),
    volumeMounts: z.array(native),
    resources: native,
  }),
  nats: z.strictObject({
    enabled: z.boolean(),
    image: text.min(1),
    ...filesNamed("accounts", "certificate", "key"),
    port: port.min(1024),
    storage: z.strictObject({ size: text, className: text }),
    resources: native,
  }),
});
