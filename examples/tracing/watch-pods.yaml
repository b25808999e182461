# Reports each program that starts in a pod, and each time that one opens the list of accounts.
apiVersion: cilium.io/v1alpha1
kind: TracingPolicy
metadata:
  name: watch-pods
spec:
  podSelector: {}
  tracepoints:
    - subsystem: sched
      event: sched_process_exec
  kprobes:
    - call: sys_openat
      args:
        - { index: 1, type: string }
      selectors:
        - matchArgs:
            - { index: 1, operator: Equal, values: [/etc/passwd, /etc/shadow] }
