# Engines "a" have vLLM's constant labels; "b" has none. Ratios are compared in thousandths.
rule_files: [../rules.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [tierstat, tierstat-alerts]

tests:
  - name: a healthy server raises nothing, though 1% of its promotions fail
    interval: 1m
    input_series:
      - series: 'tierstat_requested_chunks_total{instance="a", model_name="m", engine="0"}'
        values: 0+6000x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="a", model_name="m", engine="0", tier="0:primary"}'
        values: 0+1200x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+600x30
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0.25+0x30
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0.5+0x30
      - series: 'tierstat_oldest_job_age_seconds{instance="a", model_name="m", engine="0", tier="1:fs", kind="cascade"}'
        values: 2+0x30
      - series: 'vllm:kv_offload_tiering_promotion_job_failures_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_cascade_job_failures_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+0x30
      - series: 'tierstat_misuse_total{instance="a", model_name="m", engine="0", kind="tier"}'
        values: 0+0x30
      - series: 'tierstat_promoted_chunks_total{instance="a", model_name="m", engine="0", tier="1:fs", outcome="used"}'
        values: 0+480x30
      - series: 'tierstat_promoted_chunks_total{instance="a", model_name="m", engine="0", tier="1:fs", outcome="wasted"}'
        values: 0+120x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="0.5"}'
        values: 0+594x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="1.0"}'
        values: 0+594x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="2.5"}'
        values: 0+594x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="+Inf"}'
        values: 0+594x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="0", tier="1:fs", result="success"}'
        values: 0+594x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="failure", le="0.5"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="failure", le="1.0"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="failure", le="2.5"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="failure", le="+Inf"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="0", tier="1:fs", result="failure"}'
        values: 0+6x30
    promql_expr_test:
      - expr: 'count_over_time(ALERTS[30m])'
        eval_time: 30m
        exp_samples: []
      - expr: 'round(engine:tierstat_hits_per_requested_chunk:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0"}', value: 300}
      - expr: 'round(engine:tierstat_primary_pinned:ratio * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0"}', value: 750}
      - expr: 'round(tier:tierstat_promotion_latency_seconds:p95_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0", tier="1:fs"}', value: 475}
      - expr: 'round(tier:tierstat_wasted_per_promoted_chunk:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0", tier="1:fs"}', value: 200}

  - name: an idle server raises nothing, and has no ratio and no NaN
    interval: 1m
    input_series:
      - series: 'tierstat_requested_chunks_total{instance="b"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="b", tier="0:primary"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'tierstat_oldest_job_age_seconds{instance="b", tier="1:fs", kind="cascade"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_job_failures_total{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_cascade_job_failures_total{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="b", tier="1:fs"}'
        values: 0+0x30
      - series: 'tierstat_misuse_total{instance="b", kind="tier"}'
        values: 0+0x30
      - series: 'tierstat_promoted_chunks_total{instance="b", tier="1:fs", outcome="used"}'
        values: 0+0x30
      - series: 'tierstat_promoted_chunks_total{instance="b", tier="1:fs", outcome="wasted"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="0.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="1.0"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="2.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="+Inf"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="success"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="0.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="1.0"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="2.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="+Inf"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="failure"}'
        values: 0+0x30
    promql_expr_test:
      - expr: 'count_over_time(ALERTS[30m])'
        eval_time: 30m
        exp_samples: []
      - expr: 'engine:tierstat_hits_per_requested_chunk:ratio_rate5m'
        eval_time: 20m
        exp_samples: []
      - expr: 'tier:tierstat_promotion_latency_seconds:p95_rate5m'
        eval_time: 20m
        exp_samples: []
      - expr: 'tier:tierstat_wasted_per_promoted_chunk:ratio_rate5m'
        eval_time: 20m
        exp_samples: []
      - expr: 'count({__name__=~"(engine|tier):.+"} == 0)'
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 7}
      - expr: 'count({__name__=~"(engine|tier):.+"})'
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 7}

  - name: the hit ratio is at most 1, and absent without Touch
    interval: 1m
    input_series:
      - series: 'tierstat_requested_chunks_total{instance="a", model_name="m", engine="0"}'
        values: 0+10x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+12x30
      - series: 'tierstat_requested_chunks_total{instance="b"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="b", tier="1:fs"}'
        values: 0+12x30
    promql_expr_test:
      - expr: 'round(engine:tierstat_hits_per_requested_chunk:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0"}', value: 1000}

  - name: a stuck job fires for its own engine, tier and kind, until it ends
    interval: 1m
    input_series:
      - series: 'tierstat_oldest_job_age_seconds{instance="a", model_name="m", engine="0", tier="1:fs", kind="cascade"}'
        values: 0+60x10 0x10
      - series: 'tierstat_oldest_job_age_seconds{instance="a", model_name="m", engine="0", tier="1:fs", kind="promotion"}'
        values: 1+0x20
      - series: 'tierstat_oldest_job_age_seconds{instance="a", model_name="m", engine="0", tier="2:obj", kind="cascade"}'
        values: 50+0x20
      - series: 'tierstat_oldest_job_age_seconds{instance="a", model_name="m", engine="1", tier="1:fs", kind="cascade"}'
        values: 0x20
      - series: 'tierstat_oldest_job_age_seconds{instance="b", tier="1:fs", kind="promotion"}'
        values: 0 30 90 30 90 30 90 30 90 30 90 0x10
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 1m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TierstatJobStuck", instance="a", model_name="m", engine="0", tier="1:fs", kind="cascade"}', value: 1}
          - {labels: '{alertname="TierstatJobStuck", instance="b", tier="1:fs", kind="promotion"}', value: 1}
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 14m
        exp_samples: []
    alert_rule_test:
      - alertname: TierstatJobStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, model_name: m, engine: "0", tier: "1:fs", kind: cascade}
            exp_annotations:
              summary: "a, model m, engine 0, tier 1:fs: a cascade has been in flight for 5m 0s."
              action: &stuck "Check that the tier's disk, mount or service answers. If it does, the server lost a job without calling Job.Finish: restart the engine to free the pinned chunks, and give its jobs a time-out."
          - exp_labels: {severity: critical, instance: b, tier: "1:fs", kind: promotion}
            exp_annotations:
              summary: "b, tier 1:fs: a promotion has been in flight for 1m 30s."
              action: *stuck

  - name: steady shedding fires; one burst and a restart do not
    interval: 1m
    input_series:
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+30x30
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="a", model_name="m", engine="0", tier="2:obj"}'
        values: 0x4 900x25
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="a", model_name="m", engine="1", tier="1:fs"}'
        values: 900x4 0x25
      - series: 'vllm:kv_offload_tiering_backpressure_stores_dropped_total{instance="b", tier="1:fs"}'
        values: 0+1x30
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TierstatTierShedding", instance="a", model_name="m", engine="0", tier="1:fs"}', value: 1}
          - {labels: '{alertname="TierstatTierShedding", instance="b", tier="1:fs"}', value: 1}
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[30m]))'
        eval_time: 30m
        exp_samples:
          - {labels: '{}', value: 2}

  - name: failing cascades fire, and so do over 5% of promotions; one burst does not
    interval: 1m
    input_series:
      - series: 'vllm:kv_offload_tiering_cascade_job_failures_total{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0+1x30
      - series: 'vllm:kv_offload_tiering_cascade_job_failures_total{instance="a", model_name="m", engine="1", tier="1:fs"}'
        values: 0x4 50x25
      - series: 'vllm:kv_offload_tiering_promotion_job_failures_total{instance="a", model_name="m", engine="1", tier="1:fs"}'
        values: 0+4x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="1", tier="1:fs", result="failure"}'
        values: 0+4x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="1", tier="1:fs", result="success"}'
        values: 0+96x30
      - series: 'vllm:kv_offload_tiering_promotion_job_failures_total{instance="b", tier="1:fs"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="failure"}'
        values: 0+6x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="success"}'
        values: 0+94x30
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="TierstatJobsFailing", instance="a", model_name="m", engine="0", tier="1:fs", kind="cascade"}', value: 1}
          - {labels: '{alertname="TierstatJobsFailing", instance="b", tier="1:fs", kind="promotion"}', value: 1}
      - expr: 'count(count_over_time(ALERTS{alertstate="firing"}[30m]))'
        eval_time: 30m
        exp_samples:
          - {labels: '{}', value: 2}

  - name: promotions, cascades and tiers add up to a full primary; engines do not
    interval: 1m
    input_series:
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0.25x20
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="a", model_name="m", engine="0", tier="1:fs"}'
        values: 0.25x20
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="a", model_name="m", engine="0", tier="2:obj"}'
        values: 0.25x20
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="a", model_name="m", engine="0", tier="2:obj"}'
        values: 0.2x20
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="a", model_name="m", engine="1", tier="1:fs"}'
        values: 0.3x9 1 0.3x9
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="a", model_name="m", engine="1", tier="1:fs"}'
        values: 0.3x20
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="b", tier="1:fs"}'
        values: 0x20
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="b", tier="1:fs"}'
        values: 1x20
      - series: 'vllm:kv_offload_tiering_primary_write_usage_perc{instance="b", tier="2:obj"}'
        values: 0x20
      - series: 'vllm:kv_offload_tiering_primary_read_usage_perc{instance="b", tier="2:obj"}'
        values: 1x20
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TierstatPrimaryPinnedFull", instance="a", model_name="m", engine="0"}', value: 1}
          - {labels: '{alertname="TierstatPrimaryPinnedFull", instance="b"}', value: 1}
      - expr: 'round(engine:tierstat_primary_pinned:ratio * 1000)'
        eval_time: 5m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0"}', value: 950}
          - {labels: '{instance="a", model_name="m", engine="1"}', value: 600}
          - {labels: '{instance="b"}', value: 1000}

  - name: over 5% of promotions past a second fires, time-outs included
    interval: 1m
    input_series:
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="0.5"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="1.0"}'
        values: 0+94x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="2.5"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="0", tier="1:fs", result="success", le="+Inf"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="0", tier="1:fs", result="success"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="1", tier="1:fs", result="success", le="0.5"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="1", tier="1:fs", result="success", le="1.0"}'
        values: 0+96x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="1", tier="1:fs", result="success", le="2.5"}'
        values: 0+96x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="a", model_name="m", engine="1", tier="1:fs", result="success", le="+Inf"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="a", model_name="m", engine="1", tier="1:fs", result="success"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="0.5"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="1.0"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="2.5"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="success", le="+Inf"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="success"}'
        values: 0+90x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="0.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="1.0"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="2.5"}'
        values: 0+0x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_bucket{instance="b", tier="1:fs", result="failure", le="+Inf"}'
        values: 0+10x30
      - series: 'vllm:kv_offload_tiering_promotion_latency_seconds_count{instance="b", tier="1:fs", result="failure"}'
        values: 0+10x30
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TierstatPromotionsSlow", instance="a", model_name="m", engine="0", tier="1:fs"}', value: 1}
          - {labels: '{alertname="TierstatPromotionsSlow", instance="b", tier="1:fs"}', value: 1}

  - name: one wrong call fires for 15 minutes, even if it came before the first scrape
    interval: 1m
    input_series:
      - series: 'tierstat_misuse_total{instance="a", model_name="m", engine="0", kind="size"}'
        values: 0x19 1x30
      - series: 'tierstat_misuse_total{instance="a", model_name="m", engine="0", kind="tier"}'
        values: 0x50
      - series: 'tierstat_misuse_total{instance="a", model_name="m", engine="1", kind="size"}'
        values: 0x50
      - series: 'tierstat_misuse_total{instance="b", kind="double_finish"}'
        values: 3x20 stale _ 3x27
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="TierstatMisuse", instance="b", kind="double_finish"}', value: 1}
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 17m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="TierstatMisuse", instance="a", model_name="m", engine="0", kind="size"}', value: 1}
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 36m
        exp_samples: []
