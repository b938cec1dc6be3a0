# promtool test rules alerts_test.yml
# Each case is quiet at its first time, and at its second exactly the alerts named fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service that nobody runs
    interval: 1m
    input_series:
      - {series: 'rein_nats_up{service="gateway", instance="gateway"}', values: 1x30}
      - {series: 'rein_nats_up{service="gatekeeper", instance="gatekeeper"}', values: 1x30}
      - {series: 'rein_nats_up{service="planner", instance="planner"}', values: 1x30}
      - {series: 'rein_nats_up{service="sensors", instance="sensors"}', values: 1x30}
      - {series: 'rein_nats_up{service="auditor", instance="auditor"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 1m, expr: 'count without (alertstate, severity) (ALERTS{alertstate="firing"})'}
      - eval_time: 3m
        expr: 'count without (alertstate, severity) (ALERTS{alertstate="firing"})'
        exp_samples:
          - {labels: '{alertname="ReinServiceAbsent", service="executor"}', value: 1}

  - name: a replica that does not answer
    interval: 1m
    input_series:
      - {series: 'up{job="rein", instance="a"}', values: 0x30}
      - {series: 'up{job="rein", instance="b"}', values: 1x30}
      - {series: 'up{job="other", instance="c"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 4m, expr: &firing 'count without (alertstate, severity, job) (ALERTS{alertstate="firing", alertname!="ReinServiceAbsent"})'}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinReplicaDown", instance="a"}', value: 1}

  - name: a replica that is cut off, whose partitions nobody has taken
    interval: 1m
    input_series:
      - {series: 'rein_nats_up{service="planner", instance="a"}', values: 1x30}
      - {series: 'rein_nats_up{service="planner", instance="b"}', values: 1x4 0x25}
      - {series: 'rein_partitions_owned{service="planner", instance="a"}', values: 8x30}
      - {series: 'rein_partitions_owned{service="planner", instance="b"}', values: 8x30}
      - {series: 'rein_lag_seconds{service="planner", instance="b"}', values: 0x4 60+60x25}
      - {series: 'rein_partitions{instance="a"}', values: 16x30}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinCutOff", service="planner", instance="b"}', value: 1}
          - {labels: '{alertname="ReinPartitionsUnowned", service="planner"}', value: 1}

  - name: a fold that falls behind
    interval: 1m
    input_series:
      - {series: 'rein_nats_up{service="gateway", instance="gateway"}', values: 1x30}
      - {series: 'rein_lag_seconds{service="gateway", instance="gateway"}', values: 0+10x30}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinFoldBehind", service="gateway", instance="gateway"}', value: 1}

  - name: a slow tool is no stall, but a slow gatekeeper is
    interval: 1m
    input_series:
      - {series: 'rein_backlog_seconds{service="gatekeeper"}', values: 0+60x30}
      - {series: 'rein_backlog_seconds{service="executor"}', values: 0+60x30}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinWorkStalled", service="gatekeeper"}', value: 1}

  - name: work that waits for the executor
    interval: 1m
    input_series:
      - {series: 'rein_backlog_seconds{service="executor"}', values: 0+60x30}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinWorkStalled", service="executor"}', value: 1}

  - name: a job that fails each second
    interval: 1m
    input_series:
      - {series: 'rein_job_failures_total{service="sensors"}', values: 0+60x30}
      - {series: 'rein_job_failures_total{service="planner"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinJobsFailing", service="sensors"}', value: 1}

  - name: the gateway's errors count, and the caller's do not
    interval: 1m
    input_series:
      - {series: 'rein_http_requests_total{code="200"}', values: 0+100x30}
      - {series: 'rein_http_requests_total{code="404"}', values: 0+100x30}
      - {series: 'rein_http_requests_total{code="503"}', values: 0x10 50+50x19}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinHTTPErrors"}', value: 1}

  - name: webhooks that nobody takes
    interval: 1m
    input_series:
      - {series: 'rein_queue_seconds{queue="webhooks"}', values: 0+60x30}
      - {series: 'rein_queue_seconds{queue="inbox"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing}
      - eval_time: 17m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinQueueStalled", queue="webhooks"}', value: 1}

  - name: a collector that is away
    interval: 1m
    input_series:
      - {series: 'rein_spans_total{outcome="exported"}', values: 0+9x30}
      - {series: 'rein_spans_total{outcome="failed"}', values: 0+9x30}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinSpansLost"}', value: 1}

  - name: the gateway sees an auditor that is gone
    interval: 1m
    input_series:
      - {series: 'rein_backlog_seconds{service="auditor"}', values: 0+60x30}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinAuditBehind"}', value: 1}

  - name: a log that fills
    interval: 1m
    input_series:
      - {series: 'rein_log_bytes', values: 0+4x30}
      - {series: 'rein_log_limit_bytes', values: 100x30}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinLogFilling"}', value: 1}

  - name: a log that is nearly full
    interval: 1m
    input_series:
      - {series: 'rein_log_bytes', values: 10 10 95}
      - {series: 'rein_log_limit_bytes', values: 100x2}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing}
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinLogFull"}', value: 1}

  - name: a disk that fills
    interval: 1m
    input_series:
      - {series: 'rein_disk_free_bytes', values: 2000000000x4 500000000x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinDiskLow"}', value: 1}

  - name: slow commits
    interval: 1m
    input_series:
      - {series: 'rein_commit_seconds_bucket{le="0.2187"}', values: 0+90x30}
      - {series: 'rein_commit_seconds_bucket{le="1.9683"}', values: 0+100x30}
      - {series: 'rein_commit_seconds_bucket{le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinSlowCommits"}', value: 1}

  - name: a client's bad message is no bad pack
    interval: 1m
    input_series:
      - {series: 'rein_set_aside_total{from="gatekeeper"}', values: 0+1x30}
      - {series: 'rein_set_aside_total{from="log"}', values: 0x5 1x10}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinInvalidPack"}', value: 1}

  - name: one provider fails
    interval: 1m
    input_series:
      - {series: 'rein_model_request_seconds_count{provider="openai", outcome="ok"}', values: 0+10x30}
      - {series: 'rein_model_request_seconds_count{provider="openai", outcome="rate_limited"}', values: 0+10x30}
      - {series: 'rein_model_request_seconds_count{provider="anthropic", outcome="ok"}', values: 0+10x30}
      - {series: 'rein_model_request_seconds_count{provider="anthropic", outcome="unavailable"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinModelFailing", provider="openai"}', value: 1}

  - name: the first unknown effect
    interval: 1m
    input_series:
      - {series: 'rein_escalations_total{reason="max_turns"}', values: 0+1x30}
      - {series: 'rein_escalations_total{reason="unknown_effect"}', values: 0x5 1x10}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinUnknownEffect"}', value: 1}

  - name: an approval that waits, and a user who takes their time
    interval: 1m
    input_series:
      - {series: 'rein_hold_seconds{level="approval"}', values: 3400+60x30}
      - {series: 'rein_hold_seconds{level="confirmation"}', values: 9000x30}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing}
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinApprovalWaiting"}', value: 1}

  - name: a wire trips, and a person freezes
    interval: 1m
    input_series:
      - {series: 'rein_trips_total{wire="freeze"}', values: 0 1x10}
      - {series: 'rein_trips_total{wire="task_cost"}', values: 0x5 1x10}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinWireTripped", wire="task_cost"}', value: 1}

  - name: a breaker closes, and a freeze stands
    interval: 1m
    input_series:
      - {series: 'rein_trips_standing{response="open_breaker"}', values: 1x3 0x10}
      - {series: 'rein_trips_standing{response="freeze"}', values: 1x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="ReinTripStanding", response="freeze"}', value: 1}
