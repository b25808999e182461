# The chart's PrometheusRule holds these rules. As it stands, this is also a rule file for any other Prometheus.
#
# Only the replica that syncs has some of the samples. Dropping instance and pod keeps an alert the same one when another
# replica takes over, and keeps labels such as a cluster's name.
groups:
  - name: hallpass
    rules:
      - alert: HallpassAllowlistExpiring
        expr: |
          min without (instance, pod) (hallpass_allowlist_expiry_seconds) > 0 < 14 * 86400
          and max without (instance, pod) (hallpass_allowlist_dependent_workloads) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Allowlist {{ $labels.allowlist }} expires in {{ $value | humanizeDuration }}, and workloads depend on it.
          description: Upload it with a later hallpass.io/expires, or retire the workloads.

      - alert: HallpassAllowlistExpired
        expr: |
          min without (instance, pod) (hallpass_allowlist_expiry_seconds) <= 0
          and max without (instance, pod) (hallpass_allowlist_dependent_workloads) > 0
        labels: { severity: warning }
        annotations:
          summary: Allowlist {{ $labels.allowlist }} has expired, and workloads depend on it.
          description: >-
            Their pods go on running, but cannot be replaced unless its hallpass.io/on-expiry is warn. Upload it with a
            later hallpass.io/expires.

      - alert: HallpassFileHeld
        expr: min without (instance, pod) (hallpass_sync_hold_seconds)
        labels: { severity: warning }
        annotations:
          summary: "An old version of {{ $labels.file }} is held for {{ $value | humanizeDuration }} more."
          description: Run hallpass holds list. Take the change back, or if it was meant, update the workloads or run hallpass holds release.

      - alert: HallpassFileHoldEnding
        expr: min without (instance, pod) (hallpass_sync_hold_seconds) < 4 * 3600
        labels: { severity: critical }
        annotations:
          summary: In {{ $value | humanizeDuration }}, the workloads that depend on the old version of {{ $labels.file }} lose their pass.
          description: Run hallpass holds list. Take the change back, or if it was meant, update the workloads or run hallpass holds release.

      - alert: HallpassRevokedPodsRunning
        expr: max without (instance, pod) (hallpass_sync_revoked_pods) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} pod(s) still run on a revoked allowlist or image."
          description: A revocation stops no pod. Delete them, or lift it.

      # A replica that is used before its first scrape never shows an increase.
      - alert: HallpassBreakGlassUsed
        expr: |
          sum without (instance, pod) (
            increase(hallpass_admission_decisions_total{outcome="break-glass"}[15m]) > 0
            or hallpass_admission_decisions_total{outcome="break-glass"} > 0
              and ignoring (outcome, mode) time() - process_start_time_seconds < 15 * 60
          )
        labels: { severity: warning }
        annotations:
          summary: Someone passed admission as a member of a break-glass group.
          description: hallpass events says who, and for what.

      # Expiries, revocations and holds are not counted. They have rules above, which know if anything needs the file.
      - alert: HallpassFilesNotInstalled
        expr: max without (instance, pod) (hallpass_sync_faulty_files) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The newest version of {{ $value }} file(s) is not installed.
          description: hallpass status gives each reason.

      - alert: HallpassWebhookUnreachable
        expr: min without (instance, pod) (hallpass_admission_reachable) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The API server does not reach Hallpass's webhook.
          description: Nothing is judged in warn, and new privileged workloads are refused in enforce. hallpass status gives the likely cause.

      - alert: HallpassWebhooksEdited
        expr: sum without (instance, pod) (increase(hallpass_admission_webhook_edits_total[15m])) > 1.5
        labels: { severity: warning }
        annotations:
          summary: Something else keeps editing Hallpass's webhooks.
          description: hallpass status names it.

      - alert: HallpassWorkloadsUncovered
        expr: max without (instance, pod) (hallpass_admission_uncovered_workloads) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} approved workload(s) would get no new pods while Hallpass is down."
          description: hallpass status lists them, each with its reason.

      - alert: HallpassNatsDisconnected
        expr: hallpass_nats_connected == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not connected to NATS."
          description: It enforces what it has, but hears of no upload or revocation, and reports nothing. See its log.

      - alert: HallpassNatsCertificateExpiring
        expr: min without (instance, pod) (hallpass_nats_certificate_expiry_seconds) < 30 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The certificate of NATS at {{ $labels.server }} has less than 30 days left.
          description: Once it expires, no cluster or worker can connect. Run hallpass keys renew-tls, and reload NATS.

      - alert: HallpassNoSyncLeader
        expr: max without (instance, pod) (hallpass_sync_leader) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No replica of the cluster agent is syncing.
          description: No upload or revocation reaches this cluster. See the replicas' logs, and their Leases.

      - alert: HallpassDecisionsUnreported
        expr: sum without (instance, pod) (increase(hallpass_admission_unreported_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Decisions were dropped before NATS took them.
          description: The events and the audit trail lack them. They are in the cluster agent's log.

      # The value is 0 until a replica has a certificate.
      - alert: HallpassCertificateExpiring
        expr: min without (instance, pod) (hallpass_admission_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook's certificate has not been renewed, and has less than 14 days left.
          description: Once it expires, every privileged workload is refused where the mode is enforce. See the agent's log.

      - alert: HallpassMetricsAbsent
        expr: absent(hallpass_sync_leader)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Prometheus has no metrics from the cluster agent, so no other Hallpass alert can fire.
          description: Check that it runs, and the chart's monitoring.labels and networkPolicy.metricsFrom.
