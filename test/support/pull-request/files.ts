import { allowlist, pod, yaml } from "../objects.ts";

export const narrow = yaml(allowlist());
export const wide = yaml(allowlist({ criteria: { hostNetwork: true } }));

/** The allowlist admits the chart's pod, unless `hostNetwork` is set. */
export const project = {
  "allowlists/agent.yaml": narrow,
  "charts/agent/Chart.yaml": yaml({ apiVersion: "v2", name: "agent", version: "1.0.0" }),
  "charts/agent/production.yaml": "hostNetwork: false\n",
  "charts/agent/templates/pod.yaml": yaml(
    pod({
      metadata: { name: "{{ .Release.Name }}-in-{{ .Release.Namespace }}", namespace: undefined },
      hostNetwork: false,
    }),
  ).replace("false", "{{ .Values.hostNetwork | default false }}"),
};

export const widening = { "allowlists/agent.yaml": wide };
export const chart = { chart: "charts/agent", values: "charts/agent/production.yaml" };
