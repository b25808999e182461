import { createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import * as z from "zod";
import type { RunnerPorts } from "../../../clients/control/controller.ts";
import { jsonOrNothing } from "../../../clients/json.ts";
import { printable } from "../../../rules/text/printable.ts";
import { notGranted } from "../../../rules/workload/device-requests.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { CreateRequest, CreateResponse } from "../../../schemas/messages/runtime-spec.ts";
import { podUid } from "../../../schemas/records/runtime-batch.ts";
import type { Granter } from "../devices/granter.ts";
import { holdSocket } from "./socket.ts";

const createRequest = z.object({
  version: z.literal(1),
  pod: podUid,
  container: z.string(),
  name: z.string(),
  asked: z.array(z.string()),
}) satisfies z.ZodType<CreateRequest>;

interface Ports extends RunnerPorts {
  path: string;
  /** It has the kernel know the container before its first instruction. */
  register(request: CreateRequest): Promise<void>;
  /** Absent if the node may not grant devices. */
  granter: Pick<Granter, "editsFor"> | undefined;
}

/** Answers the runtime wrapper, on a socket that only the agent's own user can open, until the signal aborts. */
export async function wrapperServer(ports: Ports): Promise<void> {
  while (!ports.signal.aborted) {
    const server = createServer((socket) => {
      socket.on("error", () => undefined).setTimeout(60_000, () => socket.destroy());
      void handleConnection(socket, ports)
        .catch(() => undefined)
        .finally(() => socket.end());
    });
    await holdSocket(server, ports.path, ports);
  }
}

async function handleConnection(socket: Socket, ports: Ports): Promise<void> {
  const { log } = ports;
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  const next = async () => jsonOrNothing((await lines.next()).value ?? "");
  const first = await lines.next();
  // Another agent is only looking to see whether this one is alive.
  if (first.done) return;
  const request = createRequest.safeParse(jsonOrNothing(first.value)).data;
  // The wrapper takes no answer as it takes an agent that is down.
  if (!request) return void log.error("cannot read the wrapper's request. Install the wrapper of this release");
  const response = await responseTo(request, ports);
  socket.write(`${JSON.stringify(response)}\n`);

  const about = { pod: request.pod, container: printable(request.name) };
  if ("refusal" in response) log.warn({ ...about, why: response.refusal }, "stopped a container");
  else if (response.edits.length > 0) {
    const warnings = z
      .array(z.string())
      .catch([])
      .parse(await next());
    log[warnings.length > 0 ? "warn" : "info"]({ ...about, warnings }, "granted devices");
  }
}

async function responseTo(request: CreateRequest, { register, granter, log }: Ports): Promise<CreateResponse> {
  try {
    if (!granter && request.asked.length > 0)
      throw notGranted(request.asked, "the node's may.grantDevices is off, in its own file or by its pool's Secret");
    const registering = register(request).catch((error: unknown) =>
      log.error({ error: messageOf(error) }, "cannot register a container"),
    );
    const [edits = []] = await Promise.all([granter?.editsFor(request), registering]);
    return { edits };
  } catch (error) {
    return { refusal: messageOf(error) };
  }
}
