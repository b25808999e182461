import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { asTetragon } from "../../../rules/events/tetragon.ts";
import { eventType } from "../../../schemas/messages/events.ts";
import { corpusPath } from "../../support/corpus.ts";
import { describeWith } from "../../support/needs.ts";

/** What Hallpass does not know of a process. */
const unknown = ["flags", "refcnt", "start_time"];

function without(value, keys: string[]) {
  return JSON.parse(JSON.stringify(value, (key, it) => (keys.includes(key) ? undefined : it)));
}

describeWith(["corpus"], "events in Tetragon's form", () => {
  const ints = (...all) => all.map((value) => ({ type: "int", value }));

  test.each([
    ["process_exec", { kind: "exec" }],
    ["process_kprobe-sys_setns", { hook: "__x64_sys_setns", policy: "namespace-access", args: ints(3, 134217728) }],
    [
      "process_kprobe-file_permission",
      {
        hook: "security_file_permission",
        policy: "file-monitoring",
        args: [{ type: "file", value: { path: "/etc/passwd", mode: 0o100644 } }, ...ints(2)],
        result: ints(0)[0],
      },
    ],
  ])("%s", (name, facts) => {
    const sample = JSON.parse(readFileSync(corpusPath(`tracing/events/${name}.json`), "utf8"));
    const key = name.split("-")[0];
    const { process, parent, ...details } = sample[key];
    const factsOf = (it) => ({
      ...it,
      ktime: atob(it.exec_id).split(":")[1],
      loginUid: it.auid,
      namespacePid: it.pod.container.pid,
    });
    const { namespace, container, pod_labels, workload, workload_kind } = process.pod;
    const pod = {
      namespace,
      name: process.pod.name,
      labels: pod_labels,
      workload: { name: workload, kind: workload_kind },
      container: { ...container, image: container.image.name, imageDigest: container.image.id.slice(-71) },
    };
    const data = {
      kind: "kprobe",
      action: "Post",
      ...facts,
      node: sample.node_name,
      pod,
      thread: process.tid,
      process: { ...factsOf(process), parent: factsOf(parent) },
    };

    const ours = without(asTetragon({ type: eventType("runtime"), time: sample.time, data }), unknown);
    const ofParent = without(parent, [...unknown, "auid", "tid", "parent_exec_id"]);
    expect(ours).toEqual({ ...sample, [key]: { ...details, process: without(process, unknown), parent: ofParent } });
  });
});
