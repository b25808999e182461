import { availableParallelism, cpus } from "node:os";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import { messageOf } from "../../schemas/errors.ts";

const benchmarks = {
  propagation: () => import("./propagation.ts"),
  sources: () => import("./sources.ts"),
  admission: () => import("./admission/run.ts"),
  outage: () => import("./outage.ts"),
  lambda: () => import("./lambda.ts"),
  inventory: () => import("./inventory/run.ts"),
  advisories: () => import("./advisories/run.ts"),
  tracing: () => import("./tracing/run.ts"),
  wrapper: () => import("./wrapper.ts"),
  authorizer: () => import("./authorizer.ts"),
  ui: () => import("./ui.ts"),
  faults: () => import("./faults.ts"),
  fleet: () => import("./fleet/run.ts"),
  check: () => import("./check.ts"),
  signatures: () => import("./signatures.ts"),
};

const name = process.argv[2];
if (!Object.hasOwn(benchmarks, name)) {
  console.error(`Usage: npm run bench -- ${Object.keys(benchmarks).join("|")}`);
  process.exit(2);
}

Object.assign(process.env, noMetadataServerEnv, { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true" });
console.log(`${name}: ${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);
try {
  await (await benchmarks[name]()).run();
} catch (error) {
  console.error(messageOf(error));
  process.exit(2);
}
