# promtool test rules test/deploy/alerts_test.yaml
#
# Each case is an hour, with a sample a minute. It lists every alert that fired at any time in it.
# Series have no namespace, as under Compose, unless the case is about that.
rule_files:
  - ../../helm/files/alerts.yaml

tests:
  - name: a rolling update is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 0x2 1x47}
      - {series: 'up{job="sessionizer", instance="b"}', values: 1x14 stale}
      - {series: 'up{job="sessionizer", instance="c"}', values: _x16 1x44}
      - {series: 'sessionizer_ready{job="sessionizer", instance="a"}', values: 1x10 _x3 0x3 1x43}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="a"}', values: 0x10 _x3 800x47}
      - {series: 'sessionizer_rebalances_total{job="sessionizer", instance="a"}', values: 1x10 _x3 0+1x4 4x42}
    promql_expr_test:
      - &fired
        expr: group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[2h]))
        eval_time: 1h
        exp_samples: []

  - name: all replicas are down
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 0x50}
      - {series: 'up{job="sessionizer", instance="b"}', values: 1x10 0x50}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerDown"}', value: 1}]

  - name: the only replica is no longer a target
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerDown"}', value: 1}]

  - name: the only replica restarts
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 0x2 1x47}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: the only replica gives up soon after each start
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1 0 0}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerDown"}', value: 1}]

  - name: another job's target is down
    interval: 1m
    input_series:
      - {series: 'up{job="shop", instance="a"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: one namespace does not hide another
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a", namespace="staging"}', values: 1x60}
      - {series: 'up{job="sessionizer", instance="a", namespace="live"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerDown"}', value: 1}]
    alert_rule_test:
      - alertname: SessionizerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: sessionizer, namespace: live, severity: critical}
            exp_annotations:
              summary: No replica of sessionizer is running.
              description: For 5 minutes, no replica has answered scrapes for more than a minute on end.
              runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerdown

  - name: one replica of two is down
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x10 0x50}
      - {series: 'up{job="sessionizer", instance="b"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerReplicaDown"}', value: 1}]

  - name: a replica crashes every five minutes
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="sessionizer", instance="a"}', values: 0x4 300x4 600x4 900x45}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerRestarting"}', value: 1}]

  - name: a release and its rollback are quiet
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="sessionizer", instance="a"}', values: 0x4 300x4 600x50}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a restore never ends
    interval: 1m
    input_series:
      - {series: 'sessionizer_ready{job="sessionizer", instance="a"}', values: 1x10 0x50}
      - {series: 'sessionizer_kafka_reachable{job="sessionizer", instance="a"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerNotReady"}', value: 1}]

  - name: a restore of eight minutes is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_ready{job="sessionizer", instance="a"}', values: 0x8 1x52}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: partitions keep moving
    interval: 1m
    input_series:
      - {series: 'sessionizer_rebalances_total{job="sessionizer", instance="a"}', values: 0+1x60}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="a"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerRebalancing"}', value: 1}]

  - name: a slow rolling update of many replicas is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_rebalances_total{job="sessionizer", instance="a"}', values: 0+1x60}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="b"}', values: 0x11 720x48}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="c"}', values: 0x23 1440x36}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="d"}', values: 0x35 2160x24}
      - {series: 'process_start_time_seconds{job="sessionizer", instance="e"}', values: 0x47 2880x12}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: Kafka is away
    interval: 1m
    input_series:
      - {series: 'sessionizer_kafka_reachable{job="sessionizer", instance="a"}', values: 1x10 0x50}
      - {series: 'sessionizer_ready{job="sessionizer", instance="a"}', values: 1x10 0x50}
      - {series: 'sessionizer_commit_failures_total{job="sessionizer", instance="a"}', values: 0x10 1x50}
      - {series: 'sessionizer_rebalances_total{job="sessionizer", instance="a"}', values: 1x10 2x50}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerKafkaUnreachable"}', value: 1}]

  - name: a broker's restart is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_kafka_reachable{job="sessionizer", instance="a"}', values: 1x10 0 0 1x48}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: Redis is away, and reading goes on
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x10 1200x50}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+60x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerCommitsStalled"}', value: 1}]

  - name: Redis is away, and the barrier is full
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 7x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 500x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1000+1000x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_partition_paused{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerCommitsStalled"}', value: 1}, {labels: '{alertname="SessionizerFallingBehind"}', value: 1}, {labels: '{alertname="SessionizerPartitionStuck"}', value: 1}]

  - name: Redis is away, and the last results of a quiet topic wait
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 7x60}
      - {series: 'sessionizer_barrier_age_seconds{job="sessionizer", instance="a"}', values: 0+60x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerCommitsStalled"}', value: 1}]

  - name: a topic that goes quiet is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x30 3600x30}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+600x10 6000x50}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+60x30 1800x30}
      - {series: 'sessionizer_partition_idle{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x10 1x50}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: the same with IDLE_TIMEOUT=0
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x10 1200x50}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+600x10 6000x50}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+60x10 600x50}
      - {series: 'sessionizer_partition_idle{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a spare replica is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="sessionizer", instance="a"}', values: 1x60}
      - {series: 'sessionizer_ready{job="sessionizer", instance="a"}', values: 1x60}
      - {series: 'sessionizer_kafka_reachable{job="sessionizer", instance="a"}', values: 1x60}
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0x60}
      - {series: 'sessionizer_state_bytes{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'sessionizer_memory_limit_bytes{job="sessionizer", instance="a"}', values: 1000x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: commits keep failing
    interval: 1m
    input_series:
      - {series: 'sessionizer_commit_failures_total{job="sessionizer", instance="a"}', values: 0+1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerCommitsFailing"}', value: 1}]

  - name: a burst of failed commits is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commit_failures_total{job="sessionizer", instance="a"}', values: 0x10 3 6x48}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: most commits take over five seconds
    interval: 1m
    input_series:
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="5.12"}', values: 0+1x60}
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="10.24"}', values: 0+10x60}
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="+Inf"}', values: 0+10x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerCommitsSlow"}', value: 1}]

  - name: a few slow commits are quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="0.64"}', values: 0+95x60}
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="10.24"}', values: 0+100x60}
      - {series: 'sessionizer_barrier_duration_seconds_bucket{job="sessionizer", instance="a", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: Redis evicts checkpoints
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_repairs_total{job="sessionizer", instance="a"}', values: 0+1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerRedisLosingState"}', value: 1}]

  - name: one failover is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_repairs_total{job="sessionizer", instance="a"}', values: 0x10 6x50}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: the input outruns the service
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+20000x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+45x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerFallingBehind"}', value: 1}]

  - name: the same while the partition moves
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+20000x19 stale _x20 800000+20000x20}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="b", topic="clicks", partition="0"}', values: _x21 420000+20000x17 stale}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+45x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="b", topic="clicks", partition="0"}', values: 0+45x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerFallingBehind"}', value: 1}]

  - name: a lag that grows with the traffic, but stays a few seconds' work, is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 2000+50x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+60x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a backfill is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x14 9000000-60000x45}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+3600x60}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: so is a replica that waits for the slowest partition in it
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 9000000-60000x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+3600x60}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1x60}
      - {series: 'sessionizer_partition_paused{job="sessionizer", instance="a", topic="g-shuffle", partition="0"}', values: 0x60}
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="b"}', values: 9x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="b", topic="clicks", partition="1"}', values: 5000+10x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="b", topic="clicks", partition="1"}', values: 900000x60}
      - {series: 'sessionizer_partition_paused{job="sessionizer", instance="b", topic="clicks", partition="1"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a partition waits for the schema registry
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1+5x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
      - {series: 'sessionizer_partition_paused{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerPartitionStuck"}', value: 1}]

  - name: working through old events is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_lag_records{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 9000000-60000x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: an empty partition holds the others back
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="1"}', values: 1x60}
      - {series: 'sessionizer_partition_idle{job="sessionizer", instance="a", topic="clicks", partition="1"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="0"}', values: 0+60x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerTimeHeldBack"}', value: 1}]

  - name: the slowest of live partitions is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_commits_total{job="sessionizer", instance="a"}', values: 0+120x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_partition_holding_time{job="sessionizer", instance="a", topic="clicks", partition="1"}', values: 1x60}
      - {series: 'sessionizer_partition_idle{job="sessionizer", instance="a", topic="clicks", partition="1"}', values: 0x60}
      - {series: 'sessionizer_watermark_timestamp_seconds{job="sessionizer", instance="a", topic="clicks", partition="1"}', values: 0+60x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a producer breaks its timestamps
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="bad"}', values: 0+3000x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="bad_time"}', values: 0+3000x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerBadRecords"}', value: 1}]

  - name: a backlog comes after an outage upstream
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="late"}', values: 0x20 90000x40}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="late_after_idle"}', values: 0x20 90000x40}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerLateRecords"}', value: 1}]

  - name: a trickle of rejects is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="invalid_json"}', values: 0+60x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="late"}', values: 0+300x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: so are two of each on a quiet topic
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="bad"}', values: 0x20 2x40}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="invalid_json"}', values: 0x20 2x40}
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="late"}', values: 0x20 2x40}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="late"}', values: 0x20 2x40}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: one result is too large
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="result_too_large"}', values: 0x20 1x40}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerResultsRejected"}', value: 1}]

  - name: one input record that is too large is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_records_total{job="sessionizer", instance="a", outcome="applied"}', values: 0+60000x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="result_too_large"}', values: 0x60}
      - {series: 'sessionizer_rejected_records_total{job="sessionizer", instance="a", reason="too_large"}', values: 0x20 1x40}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: the state takes half the limit
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_bytes{job="sessionizer", instance="a"}', values: 500x60}
      - {series: 'sessionizer_memory_limit_bytes{job="sessionizer", instance="a"}', values: 1000x60}
      - {series: 'sessionizer_memory_short{job="sessionizer", instance="a"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerStateLarge"}', value: 1}]

  - name: a large state with no limit is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_bytes{job="sessionizer", instance="a"}', values: 500x60}
      - {series: 'sessionizer_memory_limit_bytes{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'sessionizer_memory_short{job="sessionizer", instance="a"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: the service slows down for its state
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_bytes{job="sessionizer", instance="a"}', values: 400x60}
      - {series: 'sessionizer_memory_limit_bytes{job="sessionizer", instance="a"}', values: 1000x60}
      - {series: 'sessionizer_memory_short{job="sessionizer", instance="a"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerMemoryShort"}', value: 1}]

  - name: slowing down for the records of a backfill is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_state_bytes{job="sessionizer", instance="a"}', values: 100x60}
      - {series: 'sessionizer_memory_limit_bytes{job="sessionizer", instance="a"}', values: 1000x60}
      - {series: 'sessionizer_memory_short{job="sessionizer", instance="a"}', values: 1x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a task does not fit in memory
    interval: 1m
    input_series:
      - {series: 'sessionizer_tasks_waiting_for_memory{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'sessionizer_tasks_waiting_for_memory{job="sessionizer", instance="b"}', values: 0x50 1x9}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerTaskNeedsMemory"}', value: 1}]

  - name: one key turns up in two partitions
    interval: 1m
    input_series:
      - {series: 'sessionizer_split_keys{job="sessionizer", instance="a"}', values: 0x60}
      - {series: 'sessionizer_split_keys{job="sessionizer", instance="b"}', values: 0x50 1x9}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerKeysSplit"}', value: 1}]

  - name: a key that never pauses holds the next stage back
    interval: 1m
    input_series:
      - {series: 'sessionizer_key_hold_seconds{job="sessionizer", instance="a", stage="1", key="monitor"}', values: 9000+60x60}
      - {series: 'sessionizer_key_hold_seconds{job="sessionizer", instance="b"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerKeyHoldsStageBack"}', value: 1}]
    alert_rule_test:
      - alertname: SessionizerKeyHoldsStageBack
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: sessionizer, stage: "1", key: monitor, severity: warning}
            exp_annotations:
              summary: One key holds the results of sessionizer back.
              description: The key "monitor" of stage 1 keeps the next stage 3h 30m 0s behind, for every key.
              runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerkeyholdsstageback

  - name: long visits that end, and keys that stay in their partitions, are quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_key_hold_seconds{job="sessionizer", instance="a", stage="1", key="ada"}', values: 9600+60x30 stale}
      - {series: 'sessionizer_key_hold_seconds{job="sessionizer", instance="a", stage="1", key="bob"}', values: _x31 10900+60x10 stale}
      - {series: 'sessionizer_split_keys{job="sessionizer", instance="a"}', values: 0x60}
    promql_expr_test:
      - <<: *fired
        exp_samples: []

  - name: a table's file has become unreadable
    interval: 1m
    input_series:
      - {series: 'sessionizer_table_stale{job="sessionizer", instance="a", table="products.csv", source="file"}', values: 0x45 1x14}
    promql_expr_test:
      - <<: *fired
        exp_samples: [{labels: '{alertname="SessionizerTableStale"}', value: 1}]

  - name: a table that takes five minutes to load is quiet
    interval: 1m
    input_series:
      - {series: 'sessionizer_table_stale{job="sessionizer", instance="a", table="plans", source="topic"}', values: 1x5 0x54}
    promql_expr_test:
      - <<: *fired
        exp_samples: []
