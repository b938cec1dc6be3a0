# For one installation. Where a Prometheus scrapes several, add the label that tells them apart to each `by` and `on`.
groups:
  - name: rein-services
    rules:
      - alert: ReinServiceAbsent
        expr: >-
          absent(rein_nats_up{service="gateway"}) or absent(rein_nats_up{service="gatekeeper"})
          or absent(rein_nats_up{service="planner"}) or absent(rein_nats_up{service="executor"})
          or absent(rein_nats_up{service="sensors"}) or absent(rein_nats_up{service="auditor"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} answers a scrape.
          description: Start a replica. It goes on from the log, and nothing is lost.
      - alert: ReinReplicaDown
        expr: up{job="rein"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replica at {{ $labels.instance }} does not answer.
          description: The other replicas of its service take its partitions.
      - alert: ReinCutOff
        expr: rein_nats_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.service }} at {{ $labels.instance }} cannot reach the log.
          description: If all replicas say so, NATS is down or has no majority. Otherwise look at this one's network and login.
      - alert: ReinPartitionsUnowned
        # A replica that is cut off still believes that it owns its share.
        expr: sum by (service) (rein_partitions_owned * on (instance, service) rein_nats_up) < on () group_left max(rein_partitions)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The replicas of the {{ $labels.service }} own only {{ $value }} partitions.
          description: Work in the others waits. Look for "lost a partition" in the replicas' logs.
      - alert: ReinFoldBehind
        expr: rein_lag_seconds{service!="auditor"} > 30 and rein_nats_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} at {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the log.
          description: It is short of CPU, or stuck. Add a replica, or restart this one.
      - alert: ReinWorkStalled
        # The others' work includes the time of a model, a tool or a gate.
        expr: >-
          max by (service) (rein_backlog_seconds{service="gatekeeper"}) > 60
          or max by (service) (rein_backlog_seconds{service=~"planner|executor|sensors"}) > 900
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Work has waited {{ $value | humanizeDuration }} for the {{ $labels.service }}.
          description: rein_owed_seconds names the replica, if one has the partition.
      - alert: ReinJobsFailing
        expr: sum by (service) (rate(rein_job_failures_total[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs of the {{ $labels.service }} keep failing.
          description: Its log has the task and the error, under "a job keeps failing".
      - alert: ReinHTTPErrors
        expr: sum(rate(rein_http_requests_total{code=~"5.."}[5m])) / sum(rate(rein_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway fails {{ $value | humanizePercentage }} of its requests.
          description: 503 means that NATS, the gatekeeper or ClickHouse is away, and 507 that the storage is full.
      - alert: ReinQueueStalled
        expr: max by (queue) (rein_queue_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited {{ $value | humanizeDuration }} in the {{ $labels.queue }} queue.
          description: The inbox waits for a gatekeeper and for room in the log. Webhooks wait for their receiver.
      - alert: ReinSpansLost
        expr: sum(rate(rein_spans_total{outcome!="exported"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Spans do not reach the collector.
          description: Tasks and the audit trail are not affected.

  - name: rein-storage
    rules:
      - alert: ReinAuditBehind
        expr: max(rein_backlog_seconds{service="auditor"} or rein_lag_seconds{service="auditor"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: ClickHouse is {{ $value | humanizeDuration }} behind the log.
          description: No event is lost, but the log is not trimmed, and the trip wires that ClickHouse computes are blind.
      - alert: ReinLogFilling
        expr: max(rein_log_bytes / rein_log_limit_bytes) >= 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The log is at {{ $value | humanizePercentage }} of its limit.
          description: It is trimmed as ClickHouse takes its events.
      - alert: ReinLogFull
        expr: max(rein_log_bytes / rein_log_limit_bytes) >= 0.9
        labels: {severity: critical}
        annotations:
          summary: The log is at {{ $value | humanizePercentage }} of its limit, at which new tasks are refused.
          description: Bring the auditor and ClickHouse back, or raise --max-log-bytes.
      - alert: ReinDiskLow
        expr: rein_disk_free_bytes < 2 ^ 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk under the log has {{ $value | humanize1024 }}B free.
          description: New tasks are refused below 256 MiB.
      - alert: ReinSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(rein_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes over {{ $value | humanizeDuration }}.
          description: Each action waits for four. Look at the disks of NATS, and the links between its servers.
      - alert: ReinInvalidPack
        expr: sum(increase(rein_set_aside_total{from="log"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: The log holds a message that is not a valid pack.
          description: Readers step over it. A service's login may be in other hands, or a replica may have a retired key.

  - name: rein-agents
    rules:
      - alert: ReinModelFailing
        expr: >-
          sum by (provider) (rate(rein_model_request_seconds_count{outcome!="ok"}[5m]))
          / sum by (provider) (rate(rein_model_request_seconds_count[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the attempts at {{ $labels.provider }} fail.'
          description: The label outcome says how. A task escalates once its retries and its fallback are spent.
      - alert: ReinUnknownEffect
        expr: sum(increase(rein_escalations_total{reason="unknown_effect"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A write may or may not have happened, and only a person can say.
          description: Look in the backend, and resolve it in the console or with `rein resolve`.
      - alert: ReinApprovalWaiting
        expr: max(rein_hold_seconds{level="approval"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: An action has waited {{ $value | humanizeDuration }} for an approver.
          description: It is denied when its hold expires.
      - alert: ReinWireTripped
        expr: sum by (wire) (increase(rein_trips_total{wire!="freeze"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The wire {{ $labels.wire }} has tripped.
          description: The console has its evidence.
      - alert: ReinTripStanding
        expr: max by (response) (rein_trips_standing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work is held back by {{ $labels.response }}.
          description: It stands until a person resets it. A breaker also closes once a probe is answered.
