# Prometheus alerting rules for sessionizer. Each Prometheus job is one pipeline, and its name must contain
# "sessionizer". docs/troubleshooting.md has an entry for each alert, and test/deploy/alerts_test.yaml tests them.
groups:
  - name: sessionizer-replicas
    rules:
      # A pod that cannot be scheduled is not a target at all, so this rule uses the jobs of the last six hours.
      # A replica in a crash loop answers now and then, so a replica counts as up only after its first minute.
      - alert: SessionizerDown
        expr: |
          count by (job, namespace) (max_over_time(up{job=~".*sessionizer.*"}[6h]))
          unless max by (job, namespace) (up{job=~".*sessionizer.*"} unless up{job=~".*sessionizer.*"} offset 1m == 0) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No replica of {{ $labels.job }} is running."
          description: "For 5 minutes, no replica has answered scrapes for more than a minute on end."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerdown

      - alert: SessionizerReplicaDown
        expr: |
          max by (job, namespace, instance) (up{job=~".*sessionizer.*"}) == 0
          and on (job, namespace) max by (job, namespace) (up{job=~".*sessionizer.*"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A replica of {{ $labels.job }} is down."
          description: "{{ $labels.instance }} has not answered a scrape for 10 minutes. If it has stopped, the other replicas have taken its partitions."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerreplicadown

      - alert: SessionizerRestarting
        expr: |
          max by (job, namespace, instance) (changes(process_start_time_seconds{job=~".*sessionizer.*"}[30m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: "A replica of {{ $labels.job }} keeps restarting."
          description: "{{ $labels.instance }} has started {{ $value }} times in 30 minutes."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerrestarting

      # This rule leaves an outage of Kafka to SessionizerKafkaUnreachable.
      - alert: SessionizerNotReady
        expr: |
          max by (job, namespace, instance) (sessionizer_ready) == 0
          unless on (job, namespace, instance) sessionizer_kafka_reachable == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "A replica of {{ $labels.job }} is not ready."
          description: "{{ $labels.instance }} has been outside the group, or restoring state, for 10 minutes."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizernotready

      # Rebalances are normal for ten minutes after a replica starts.
      - alert: SessionizerRebalancing
        expr: |
          sum by (job, namespace) (increase(sessionizer_rebalances_total[5m])) > 0
          unless time() - max by (job, namespace) (process_start_time_seconds{job=~".*sessionizer.*"}) < 600
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "The group of {{ $labels.job }} keeps rebalancing."
          description: "Partitions have kept moving for 20 minutes, although no replica has started."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerrebalancing

  - name: sessionizer-commits
    rules:
      - alert: SessionizerKafkaUnreachable
        expr: |
          max by (job, namespace, instance) (sessionizer_kafka_reachable) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} cannot reach Kafka."
          description: "For 5 minutes, {{ $labels.instance }} has not been given the end offset of at least one partition."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerkafkaunreachable

      # A quiet topic has no commits, so this rule needs a sign of work. Lag alone would miss some stalls: without
      # Redis, reading goes on until a barrier is full, and a topic's last results can wait in that barrier.
      - alert: SessionizerCommitsStalled
        expr: |
          sum by (job, namespace, instance) (increase(sessionizer_commits_total[2m])) == 0
          and on (job, namespace, instance) (
            sessionizer_barrier_age_seconds > 60
            or changes(sessionizer_watermark_timestamp_seconds[2m]) > 0
            or (sessionizer_lag_records > 0 unless sessionizer_partition_paused == 1)
          )
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "A replica of {{ $labels.job }} commits nothing."
          description: "{{ $labels.instance }} has work, and has not committed for 5 minutes. Check Redis first."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizercommitsstalled

      # A single failure leaves the range before `for` has passed, so it does not fire this alert.
      - alert: SessionizerCommitsFailing
        expr: |
          sum by (job, namespace) (increase(sessionizer_commit_failures_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Commits of {{ $labels.job }} keep failing."
          description: "Commits have kept failing for 15 minutes. After each failure, a replica restores all its partitions."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizercommitsfailing

      - alert: SessionizerCommitsSlow
        expr: |
          histogram_quantile(0.9, sum by (job, namespace, le) (rate(sessionizer_barrier_duration_seconds_bucket[5m]))) > 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Commits of {{ $labels.job }} are slow."
          description: "One commit in ten takes over {{ $value | humanizeDuration }}. Redis or Kafka is slow, or a quota is reached."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizercommitsslow

      # A single failover may lose checkpoints, which the service repairs. Only repeated losses fire this alert.
      - alert: SessionizerRedisLosingState
        expr: |
          sum by (job, namespace) (increase(sessionizer_state_repairs_total[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Redis keeps losing the checkpoints of {{ $labels.job }}."
          description: "The service has kept rewriting lost checkpoints for 30 minutes. Redis is probably evicting them."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerredislosingstate

  - name: sessionizer-progress
    rules:
      # This rule fires when the lag grows and is over a minute's work, so a backfill, whose lag shrinks, is exempt.
      # The ranges bridge the gap in a partition's series while the partition moves to another replica.
      - alert: SessionizerFallingBehind
        expr: |
          sum by (job, namespace) (max by (job, namespace, topic, partition) (max_over_time(sessionizer_lag_records[5m])))
            > sum by (job, namespace) (max by (job, namespace, topic, partition) (max_over_time(sessionizer_lag_records[5m] offset 10m)))
            > 60 * sum by (job, namespace) (rate(sessionizer_records_total[5m]))
            > 1000
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is falling behind its input."
          description: "The lag has grown for 20 minutes, to {{ $value | humanize }} offsets."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerfallingbehind

      # With a shuffle, a partition that is ahead is paused by design.
      - alert: SessionizerPartitionStuck
        expr: |
          max by (job, namespace, topic, partition) (
            min_over_time(sessionizer_lag_records{topic!~".+-shuffle(-[0-9]+)?"}[10m]) > 0
            and sessionizer_lag_records >= sessionizer_lag_records offset 10m
            unless changes(sessionizer_watermark_timestamp_seconds[10m]) > 0
            unless (
              sessionizer_partition_paused == 1
              and on (job, namespace) sessionizer_partition_paused{topic=~".+-shuffle(-[0-9]+)?"}
            )
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} makes no progress on a partition."
          description: "{{ $labels.topic }}/{{ $labels.partition }} has had unread records for 15 minutes, and its watermark stands still."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerpartitionstuck

      # When all partitions are quiet, time stops by design, so this rule needs a sign that events are coming.
      - alert: SessionizerTimeHeldBack
        expr: |
          max by (job, namespace, topic, partition) (
            sessionizer_partition_holding_time == 1
            unless sessionizer_partition_idle == 1
            unless changes(sessionizer_watermark_timestamp_seconds[5m]) > 0
          )
          and on (job, namespace) (
            rate(sessionizer_records_total{outcome="applied"}[5m]) > 0 or sessionizer_partition_paused == 1
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "One partition keeps the windows of {{ $labels.job }} from closing."
          description: "The watermark of {{ $labels.topic }}/{{ $labels.partition }} has stood still for over 15 minutes while events come."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizertimeheldback

      # Every open session holds the next stage back for a while, so this rule needs one key that does so for long.
      - alert: SessionizerKeyHoldsStageBack
        expr: |
          max by (job, namespace, stage, key) (sessionizer_key_hold_seconds) > 3 * 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "One key holds the results of {{ $labels.job }} back."
          description: 'The key "{{ $labels.key }}" of stage {{ $labels.stage }} keeps the next stage {{ $value | humanizeDuration }} behind, for every key.'
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerkeyholdsstageback

  - name: sessionizer-records
    rules:
      # One such key is proof that results are wrong, so this rule does not wait.
      - alert: SessionizerKeysSplit
        expr: |
          sum by (job, namespace) (sessionizer_split_keys) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has no shuffle, and finds keys in several partitions."
          description: "Each such key has separate results in each partition. The warning in the log names one."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerkeyssplit

      # This rule fires when one reason rejects over 1% of the records, and at least ten records.
      - alert: SessionizerBadRecords
        expr: |
          sum by (job, namespace, reason) (increase(sessionizer_rejected_records_total{reason!~"late.*|result_.*"}[10m])) >= 10
            > on (job, namespace) group_left () 0.01 * sum by (job, namespace) (increase(sessionizer_records_total[10m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} gets many bad records."
          description: "{{ $value | humanize }} records in 10 minutes, over 1% of all, were rejected as {{ $labels.reason }}. They are in no result."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerbadrecords

      # This rule fires when one reason rejects over 1% of the records, and at least ten records.
      - alert: SessionizerLateRecords
        expr: |
          sum by (job, namespace, reason) (increase(sessionizer_rejected_records_total{reason=~"late.*"}[10m])) >= 10
            > on (job, namespace) group_left () 0.01 * sum by (job, namespace) (increase(sessionizer_records_total[10m]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} gets many late records."
          description: "{{ $value | humanize }} records in 10 minutes, over 1% of all, were rejected as {{ $labels.reason }}. They are in no result."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerlaterecords

      # Each rejected result is a whole window that readers do not get, so a single rejection fires this alert.
      - alert: SessionizerResultsRejected
        expr: |
          sum by (job, namespace, reason) (increase(sessionizer_rejected_records_total{reason=~"result_.*"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Results of {{ $labels.job }} are missing from its output."
          description: "At least one result went to the dead-letter topic, as {{ $labels.reason }}."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerresultsrejected

      - alert: SessionizerTableStale
        expr: |
          max by (job, namespace, table) (sessionizer_table_stale) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A table of {{ $labels.job }} is not up to date."
          description: "For 10 minutes, {{ $labels.table }} has been loading, or its newest rows could not be read."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizertablestale

  - name: sessionizer-memory
    rules:
      # A restore needs about twice the state's memory.
      - alert: SessionizerStateLarge
        expr: |
          max by (job, namespace, instance) (sessionizer_state_bytes / (sessionizer_memory_limit_bytes > 0)) > 0.45
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The state of {{ $labels.job }} is outgrowing its memory."
          description: "The state of {{ $labels.instance }} takes {{ $value | humanizePercentage }} of its limit."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizerstatelarge

      # With a small state, as in a backfill, the service only slows down, so this rule needs a large state.
      - alert: SessionizerMemoryShort
        expr: |
          max by (job, namespace, instance) (max_over_time(sessionizer_memory_short[2m])) == 1
          and max by (job, namespace, instance) (sessionizer_state_bytes / (sessionizer_memory_limit_bytes > 0)) > 0.35
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "A replica of {{ $labels.job }} is about to run out of memory."
          description: "{{ $labels.instance }} has been slowing down for 10 minutes. A task must wait if the state grows further."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizermemoryshort

      - alert: SessionizerTaskNeedsMemory
        expr: |
          max by (job, namespace, instance) (sessionizer_tasks_waiting_for_memory) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "A partition of {{ $labels.job }} is not being read, for lack of memory."
          description: "{{ $labels.instance }} has no room for the state of {{ $value }} of its partitions. The others go on."
          runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#sessionizertaskneedsmemory
