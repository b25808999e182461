import type { Edits } from "../documents/cdi.ts";

// Types alone, so that the runtime wrapper loads no validator.

/** The parts of an OCI `config.json` that we read or change. All else is kept as it is. */
export interface RuntimeSpec {
  annotations?: Record<string, string>;
  process?: { env?: string[]; user?: { uid?: number; gid?: number; additionalGids?: number[] } };
  mounts?: { source?: string; destination: string; type?: string; options?: string[] }[];
  hooks?: Record<string, object[]>;
  linux?: {
    cgroupsPath?: string;
    namespaces?: { type: string }[];
    devices?: { path: string }[];
    resources?: { devices?: { access?: string }[] };
    netDevices?: Record<string, { name: string }>;
    intelRdt?: object;
  };
  windows?: object;
}

/** What the wrapper tells the node agent of a container that is being created. */
export interface CreateRequest {
  version: 1;
  /** Its pod's UID, as its cgroup spells it. */
  pod: string;
  container: string;
  name: string;
  /** By its pod's annotation. It can only keep the container from starting, and grants nothing. */
  asked: string[];
}

/** Each is one line of JSON. The wrapper may follow it with a line of its own: a list of warnings for the agent's log. */
export type CreateResponse = { edits: Edits[] } | { refusal: string };

export const wrapperSocket = "/run/hallpass/agent.sock";
