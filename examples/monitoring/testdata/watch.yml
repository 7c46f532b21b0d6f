rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: watch alerts on a lasting disconnection and on lost batches, but not on a restart or a filled gap
    interval: 1m
    input_series:
      - series: 'tierstat_watch_connections{instance="w", endpoint="restarts"}'
        values: 1x4 0x9 1x30
      - series: 'tierstat_watch_connections{instance="w", endpoint="gone"}'
        values: 1x4 0x40
      - series: 'tierstat_watch_replayed_batches_total{instance="w", endpoint="restarts", rank="0"}'
        values: 0+5x45
      - series: 'tierstat_watch_missed_batches_total{instance="w", endpoint="restarts", rank="0"}'
        values: 0x45
      - series: 'tierstat_watch_missed_batches_total{instance="w", endpoint="lossy", rank="0"}'
        values: 0x14 3x30
      - series: 'tierstat_watch_bad_batches_total{instance="w", endpoint="lossy", reason="malformed"}'
        values: 0x14 1x30
    promql_expr_test:
      - expr: 'ALERTS{alertstate="firing"}'
        eval_time: 14m
        exp_samples: []
      - expr: 'sum without (severity, alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 22m
        exp_samples:
          - labels: '{alertname="TierstatWatchDisconnected", instance="w", endpoint="gone"}'
            value: 1
          - labels: '{alertname="TierstatWatchLosingBatches", instance="w", endpoint="lossy", rank="0", kind="missed"}'
            value: 1
          - labels: '{alertname="TierstatWatchLosingBatches", instance="w", endpoint="lossy", reason="malformed", kind="bad"}'
            value: 1
      - expr: 'ALERTS{alertname="TierstatWatchLosingBatches"}'
        eval_time: 40m
        exp_samples: []
