import * as z from "zod";
import type { Injections } from "../../schemas/config/agent-config.ts";
import type { InjectorName } from "../../schemas/kubernetes/profiles.ts";
import type { PodSpec } from "../../schemas/kubernetes/workload.ts";
import { removeVolume } from "./remove-volume.ts";
import { mapContainers, type Workload } from "./workload.ts";

const awsEnv = [
  "AWS_ROLE_ARN",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_REGION",
  "AWS_DEFAULT_REGION",
  "AWS_STS_REGIONAL_ENDPOINTS",
  "AWS_CONTAINER_CREDENTIALS_FULL_URI",
  "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

const presets: Record<InjectorName, Pick<Injections, "env" | "volumes">> = {
  eks: {
    env: awsEnv,
    volumes: [
      { name: "aws-iam-token", type: "token", mountPath: "/var/run/secrets/eks.amazonaws.com/serviceaccount" },
      {
        name: "eks-pod-identity-token",
        type: "token",
        mountPath: "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount",
      },
    ],
  },
  aks: {
    env: ["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"],
    volumes: [{ name: "azure-identity-token", type: "token", mountPath: "/var/run/secrets/azure/tokens" }],
  },
};

const onlyTokens = z.object({ sources: z.array(z.strictObject({ serviceAccountToken: z.object({}) })) });

/** Returns what makes a workload ready to be matched without what other webhooks have added to it. */
export function uninjector(injections: Injections): (workload: Workload) => Workload {
  const all = [injections, ...injections.presets.map((name) => presets[name])];
  const [injectedEnv, volumes] = [new Set(all.flatMap(({ env }) => env)), all.flatMap(({ volumes }) => volumes)];
  if (injectedEnv.size + volumes.length === 0) return (workload) => workload;

  // A name alone proves nothing, so the volume's type and its mounts must be right too.
  const remove = (spec: PodSpec, known: Injections["volumes"][number]) =>
    removeVolume(spec, known, (volume) => {
      if (volume.name !== known.name) return false;
      return known.type === "token" ? onlyTokens.safeParse(volume.projected).success : volume[known.type] !== undefined;
    });
  return (workload) => {
    const spec = mapContainers(workload.spec, (container) => ({ ...container }));
    for (const known of volumes) remove(spec, known);
    return { ...workload, injectedEnv, spec };
  };
}
