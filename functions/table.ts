import type { PipelineFunction } from "./function.ts";
import { publish } from "./publish.ts";
import { reconcile } from "./reconcile/reconcile.ts";
import { verifyUpload } from "./verify-upload.ts";

/** Every function. Hosts derive their consumers and schedules from this table. */
export const functions: readonly PipelineFunction[] = [verifyUpload, publish, reconcile];
