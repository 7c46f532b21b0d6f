rule_files: [../rules.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [tierstat, tierstat-alerts]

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

  - name: the hit-rate alert fires for SGLang, and once for an engine that is also watched, but not after a restart
    interval: 1m
    input_series:
      - series: 'sglang:prompt_tokens_total{instance="alone:8000", is_streaming="true"}'
        values: 0+60000x90
      - series: 'sglang:cached_tokens_total{instance="alone:8000", cache_source="device"}'
        values: 0+48000x60 2892000+12000x29
      - series: 'sglang:prompt_tokens_total{instance="both:8000", is_streaming="true"}'
        values: 0+60000x90
      - series: 'sglang:cached_tokens_total{instance="both:8000", cache_source="device"}'
        values: 0+48000x60 2892000+12000x29
      - series: 'tierstat_prompt_tokens_total{instance="w:2112", engine_instance="both:8000", watched="both", class="default"}'
        values: 0+60000x90
      - series: 'tierstat_cached_tokens_total{instance="w:2112", engine_instance="both:8000", watched="both", class="default", tier="device"}'
        values: 0+48000x60 2892000+12000x29
      - series: 'tierstat_watch_restarts_total{instance="w:2112", engine_instance="both:8000", watched="both"}'
        values: 0x90
      - series: 'tierstat_prompt_tokens_total{instance="w:2112", engine_instance="restarted:8000", watched="restarted", class="default"}'
        values: 0+60000x90
      - series: 'tierstat_cached_tokens_total{instance="w:2112", engine_instance="restarted:8000", watched="restarted", class="default", tier="device"}'
        values: 0+48000x60 2892000+12000x29
      - series: 'tierstat_watch_restarts_total{instance="w:2112", engine_instance="restarted:8000", watched="restarted"}'
        values: 0x60 1x29
      - series: 'sglang:prompt_tokens_total{instance="cold:8000", is_streaming="true"}'
        values: 0+60000x60 60000+60000x29
      - series: 'sglang:cached_tokens_total{instance="cold:8000", cache_source="device"}'
        values: 0+48000x60 12000+12000x29
    promql_expr_test:
      - expr: 'sum without (severity, alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 60m
        exp_samples: []
      - expr: 'sum without (severity, alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 78m
        exp_samples:
          - {labels: '{alertname="TierstatHitRateFell", instance="alone:8000"}', value: 1}
          - {labels: '{alertname="TierstatHitRateFell", instance="w:2112", engine_instance="both:8000", watched="both"}', value: 1}

  - name: a doubt fires if it means a bug in the host and holds most of the time
    interval: 1m
    input_series:
      - series: 'tierstat_doubt{instance="a", check="tokens"}'
        values: 1x14 0 0 1x14
      - series: 'tierstat_doubt{instance="a", check="order"}'
        values: 0x14 1x2 0x13
      - series: 'tierstat_doubt{instance="a", check="curve"}'
        values: 1x30
      - series: 'tierstat_doubt{instance="w", check="missed_events"}'
        values: 1x30
    promql_expr_test:
      - expr: 'sum without (severity, alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TierstatHostBug", instance="a", check="tokens"}', value: 1}

  - name: an engine's page that stays unreadable fires, and a restart does not
    interval: 1m
    input_series:
      - series: 'tierstat_watch_page_up{instance="w", endpoint="restarts"}'
        values: 1x4 0x9 1x30
      - series: 'tierstat_watch_page_up{instance="w", endpoint="gone"}'
        values: 1x4 0x40
    promql_expr_test:
      - expr: 'sum without (severity, alertstate) (ALERTS{alertstate="firing"})'
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="TierstatWatchPageDown", instance="w", endpoint="gone"}', value: 1}
