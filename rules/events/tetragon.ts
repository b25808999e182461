import { argumentTypes } from "../../schemas/documents/tracing-policy.ts";
import type { RuntimeEventName } from "../../schemas/messages/event-names.ts";
import type { HallpassEvent } from "../../schemas/messages/events.ts";
import type { TracedProcess } from "../../schemas/records/runtime-batch.ts";
import { isRecord } from "../documents/values.ts";
import { parseImage } from "../images/reference.ts";
import { widthOf } from "../tracing/values.ts";

type Runtime = HallpassEvent<"runtime">["data"];
type Argument = Runtime["args"][number];

/** An event as one of Tetragon's JSON lines. As there, a 64-bit number is text. */
export function asTetragon({ type, data, time }: HallpassEvent<RuntimeEventName>): object {
  const tail = { node_name: data.node, cluster_name: data.cluster, time };
  if (type === "io.hallpass.runtime.v1") {
    const { process, thread } = data;
    const own = {
      ...processOf(process, data),
      auid: process.loginUid,
      parent_exec_id: process.parent && execId(data.node, process.parent),
      tid: thread,
    };
    return {
      [`process_${data.kind}`]: {
        process: own,
        parent: process.parent && processOf(process.parent, data),
        ...detailsOf(data),
      },
      ...tail,
    };
  }
  return {
    rate_limit_info: {
      number_of_dropped_process_events: String(data.kernel + data.queue + data.unknown + data.gateway),
    },
    ...tail,
  };
}

function execId(node: string, { ktime, pid }: { ktime: string; pid: number }): string {
  return Buffer.from(`${node}:${ktime}:${pid}`).toString("base64");
}

function processOf(
  process: NonNullable<TracedProcess["parent"]> & { namespacePid?: number },
  { node, pod }: Runtime,
): object {
  const { pid, uid, cwd, binary, arguments: words, startedAt, namespacePid } = process;
  const { container } = pod ?? {};
  const image = container && {
    id: container.imageDigest && `${parseImage(container.image).canonical}@${container.imageDigest}`,
    name: container.image,
  };
  return {
    ...{ exec_id: execId(node, process), pid, uid, cwd, binary, arguments: words || undefined, start_time: startedAt },
    pod: pod && {
      namespace: pod.namespace,
      name: pod.name,
      container: container && { id: container.id, name: container.name, image, pid: namespacePid },
      pod_labels: pod.labels,
      workload: pod.workload.name,
      workload_kind: pod.workload.kind,
    },
    docker: container?.id.slice(-64, -33),
  };
}

function detailsOf(event: Runtime): object {
  const { kind, hook, subsystem, path, args, result, action, enforced, policy, message, tags } = event;
  if (kind === "exec") return {};
  if (kind === "exit") return isRecord(result?.value) ? result.value : {};
  const names = {
    kprobe: { function_name: hook },
    lsm: { function_name: hook },
    tracepoint: { subsys: subsystem, event: hook },
    uprobe: { path, symbol: hook },
  };
  const taken = `KPROBE_ACTION_${enforced ? action.toUpperCase() : "POST"}`;
  const ofKprobe = kind === "kprobe" && { return: result && argumentOf(result), return_action: "KPROBE_ACTION_POST" };
  return { ...names[kind], args: args.map(argumentOf), action: taken, policy_name: policy, message, tags, ...ofKprobe };
}

function argumentOf({ type, value, label }: Argument): object {
  if (value === null) return { error_arg: { message: "it could not be read" }, label };
  const { bytes = 0, isSigned = false } = /^(u?int|size_t)/.test(type)
    ? (widthOf(argumentTypes.find((it) => it === type) ?? "int") ?? {})
    : {};
  if (bytes === 8) return { [isSigned ? "long_arg" : "size_arg"]: String(value), label };
  if (bytes > 0) return { [isSigned ? "int_arg" : "uint_arg"]: value, label };
  if (!isRecord(value)) return { [`${type}_arg`]: value, label };
  if (type === "syscall64") return { syscall_id: { id: value.id, abi: value.abi }, label };
  if (type !== "cred")
    return {
      [`${type}_arg`]: "mode" in value ? { path: value.path, permission: permissionOf(Number(value.mode)) } : value,
      label,
    };
  const { effective, inheritable, permitted, ...ids } = value;
  return { process_credentials_arg: { ...ids, caps: { permitted, effective, inheritable } }, label };
}

/** As `ls -l` shows it. */
function permissionOf(mode: number): string {
  const letters = [..."rwxrwxrwx"].map((letter, at) => {
    const isSet = mode & (0o400 >> at);
    const special = at % 3 === 2 && mode & (0o4000 >> ((at - 2) / 3)) && "sst"[(at - 2) / 3];
    return special ? (isSet ? special : special.toUpperCase()) : isSet ? letter : "-";
  });
  return ("-pc-d-b---l-s---"[(mode >> 12) & 15] ?? "-") + letters.join("");
}
