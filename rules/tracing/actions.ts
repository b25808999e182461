import type { SelectorSpec } from "../../schemas/documents/tracing-policy.ts";
import { millisecondsIn, unitMs } from "../../schemas/time.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { quoted } from "../text/printable.ts";
import type { Actions, Hook } from "./policy.ts";

type ActionSpec = SelectorSpec["matchActions"][number];

const maxErrno = 4095;

/** Others can run in an interrupt, where the current process is a bystander. */
const inProcessContext = [
  /^security_(?!.*(free|sigiotask|sock_rcv_skb|getpeersec|task_kill))(file|inode|path|bprm|mmap|socket|unix|sb|kernel|ptrace|bpf|task)(_\w+)?$/,
  /^security_(capset|create_user_ns|userns_create|move_mount|settime(64)?|syslog)$/,
  /^(fd_install|tcp_(connect|close|sendmsg)|udp(v6)?_sendmsg|commit_creds|create_user_ns|do_init_module|__sys_\w+|ksys_\w+)$/,
];

/** Whether the process that is running when a hook fires is sure to be its cause. */
export function isCausedByProcess(hook: Hook): boolean {
  if (hook.kind === "tracepoint") return hook.subsystem === "syscalls";
  if (hook.kind !== "lsm" && hook.kind !== "function") return true;
  return inProcessContext.some((it) => it.test(hook.kind === "lsm" ? `security_${hook.name}` : hook.name));
}

/** An event is posted unless the selector says NoPost. */
export function readActions(written: ActionSpec[], hook: Hook, errors: FieldErrors): Actions {
  const actions: Actions = { posts: true, kills: false };
  for (const [position, it] of written.entries()) {
    const at = errors.at("matchActions", position);
    if (it.action === "NoPost") actions.posts = false;
    if (it.action === "Sigkill") actions.kills = mayKill(hook, at.at("action"));
    if (it.action === "Override") actions.error = readError(it, hook, at);
    if (it.rateLimit !== undefined) actions.rateLimit = readRateLimit(it, at.at("rateLimit"));
  }
  return actions;
}

function mayKill(hook: Hook, errors: FieldErrors): boolean {
  if (hook.kind === "exit") errors.refuse("a process that has ended cannot be killed", "Remove it.");
  else if (!isCausedByProcess(hook))
    errors.refuse(
      "Sigkill is not supported here, since this hook may run in an interrupt and would kill a bystander",
      "Use a system call, or a security_ function for files, programs or sockets.",
    );
  return true;
}

function readError({ argError }: ActionSpec, hook: Hook, errors: FieldErrors): number | undefined {
  const isSecurityHook = hook.kind === "lsm" || (hook.kind === "function" && hook.name.startsWith("security_"));
  if (!isSecurityHook || !isCausedByProcess(hook))
    return errors
      .at("action")
      .refuse(
        "Override is supported only on security hooks that a process calls",
        "Use the security_ function or the LSM hook that guards this operation.",
      );
  if (argError !== undefined && argError < 0 && argError >= -maxErrno) return -argError;
  return errors
    .at("argError")
    .refuse(
      argError === undefined ? "missing" : `${argError} is not an error`,
      `Give a number from -1 to -${maxErrno}, such as -1 for EPERM.`,
    );
}

/** A bare number is seconds. */
function readRateLimit(
  { action, rateLimit, rateLimitScope: scope = "thread" }: ActionSpec,
  errors: FieldErrors,
): Actions["rateLimit"] {
  if (action !== "Post") return errors.refuse("only Post can be limited", "Move it to an action Post.");
  const ms = millisecondsIn(String(rateLimit).toLowerCase().replace(/\d$/, "$&s"));
  if (ms !== undefined && ms <= 30 * unitMs.d) return { ms, scope };
  return errors.refuse(
    `${quoted(String(rateLimit))} is not a time of at most 30 days`,
    "Write one such as 30s, 1m or 1h.",
  );
}
