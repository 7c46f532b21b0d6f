# Engines "a" have vLLM's constant labels; "b" has none. Ratios are compared in thousandths.
rule_files: [../rules.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [tierstat, tierstat-alerts]

tests:
  - name: a healthy server raises nothing, though 1% of its promotions fail
    interval: 1m
    input_series:
      - series: 'tierstat_prompt_tokens_total{instance="a", model_name="m", engine="0", class="default"}'
        values: 0+60000x30
      - series: 'tierstat_cached_tokens_total{instance="a", model_name="m", engine="0", class="default", tier="1:fs"}'
        values: 0+18000x30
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
      - expr: 'round(engine:tierstat_cached_per_prompt_token:ratio_rate5m * 1000)'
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
      - expr: 'engine:tierstat_cached_per_prompt_token:ratio_rate5m'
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

  - name: the hit rate is recorded by engine, tier and class, for vLLM too, and is absent where it is unknown
    interval: 1m
    input_series:
      - series: 'tierstat_prompt_tokens_total{instance="a", model_name="m", engine="0", class="chat"}'
        values: 0+6000x30
      - series: 'tierstat_cached_tokens_total{instance="a", model_name="m", engine="0", class="chat", tier="device"}'
        values: 0+3600x30
      - series: 'tierstat_cached_tokens_total{instance="a", model_name="m", engine="0", class="chat", tier="0:primary"}'
        values: 0+1200x30
      - series: 'tierstat_prompt_tokens_total{instance="a", model_name="m", engine="0", class="batch"}'
        values: 0+6000x30
      - series: 'tierstat_cached_tokens_total{instance="a", model_name="m", engine="0", class="batch", tier="0:primary"}'
        values: 0+0x30
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="local_compute"}'
        values: 0+3000x30
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="local_cache_hit"}'
        values: 0+1800x30
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="external_kv_transfer"}'
        values: 0+1200x30
      - series: 'tierstat_cached_tokens_total{instance="w", class="default", tier="0:primary"}'
        values: 0+1200x30
      - series: 'tierstat_requested_chunks_total{instance="b"}'
        values: 0+100x30
      - series: 'vllm:kv_offload_tiering_chunk_hits_total{instance="b", tier="1:fs"}'
        values: 0+50x30
    promql_expr_test:
      - expr: 'round(engine:tierstat_cached_per_prompt_token:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0"}', value: 400}
          - {labels: '{instance="v", model_name="m", engine="0"}', value: 500}
      - expr: 'round(tier:tierstat_cached_per_prompt_token:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0", tier="device"}', value: 300}
          - {labels: '{instance="a", model_name="m", engine="0", tier="0:primary"}', value: 100}
          - {labels: '{instance="v", model_name="m", engine="0", tier="device"}', value: 300}
          - {labels: '{instance="v", model_name="m", engine="0", tier="external"}', value: 200}
      - expr: 'round(class:tierstat_cached_per_prompt_token:ratio_rate5m * 1000)'
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", model_name="m", engine="0", class="chat"}', value: 800}
          - {labels: '{instance="a", model_name="m", engine="0", class="batch"}', value: 0}
          - {labels: '{instance="v", model_name="m", engine="0", class="default"}', value: 500}

  - name: a hit rate that falls from 89% to 35% fires until it recovers, and after a restart once the cache should be warm
    interval: 1m
    input_series:
      - series: 'tierstat_prompt_tokens_total{instance="fell", class="default"}'
        values: 0+100000x59 6000000+100000x39 10000000+100000x29
      - series: 'tierstat_cached_tokens_total{instance="fell", class="default", tier="1:fs"}'
        values: 0+89000x59 5286000+35000x39 6740000+89000x29
      - series: 'tierstat_prompt_tokens_total{instance="smaller disk", class="default"}'
        values: 0+100000x59 0+100000x69
      - series: 'tierstat_cached_tokens_total{instance="smaller disk", class="default", tier="1:fs"}'
        values: 0+89000x59 0+35000x69
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="local_compute"}'
        values: 0+11000x59 714000+65000x69
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="local_cache_hit"}'
        values: 0+50000x59 2985000+35000x69
      - series: 'vllm:prompt_tokens_by_source_total{instance="v", model_name="m", engine="0", source="external_kv_transfer"}'
        values: 0+39000x59 2301000+0x69
    promql_expr_test:
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 69m
        exp_samples: []
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 75m
        exp_samples:
          - {labels: '{alertname="TierstatHitRateFell", instance="fell"}', value: 1}
          - {labels: '{alertname="TierstatHitRateFell", instance="v", model_name="m", engine="0"}', value: 1}
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 92m
        exp_samples:
          - {labels: '{alertname="TierstatHitRateFell", instance="fell"}', value: 1}
          - {labels: '{alertname="TierstatHitRateFell", instance="v", model_name="m", engine="0"}', value: 1}
          - {labels: '{alertname="TierstatHitRateFell", instance="smaller disk"}', value: 1}
      - expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        eval_time: 110m
        exp_samples:
          - {labels: '{alertname="TierstatHitRateFell", instance="v", model_name="m", engine="0"}', value: 1}
          - {labels: '{alertname="TierstatHitRateFell", instance="smaller disk"}', value: 1}

  - name: the hit-rate alert is quiet on an engine that is idle, newly started, restarted, always low or briefly down
    interval: 1m
    input_series:
      - series: 'tierstat_prompt_tokens_total{instance="idle", class="default"}'
        values: 0+100000x59 5900000+0x69
      - series: 'tierstat_cached_tokens_total{instance="idle", class="default", tier="1:fs"}'
        values: 0+89000x59 5251000+0x69
      - series: 'tierstat_prompt_tokens_total{instance="trickle", class="default"}'
        values: 0+100000x59 5905000+5000x69
      - series: 'tierstat_cached_tokens_total{instance="trickle", class="default", tier="1:fs"}'
        values: 0+89000x59 5251000+0x69
      - series: 'tierstat_prompt_tokens_total{instance="rarely used", class="default"}'
        values: 0+1000x59 60000+1000x69
      - series: 'tierstat_cached_tokens_total{instance="rarely used", class="default", tier="1:fs"}'
        values: 0+890x59 52510+0x69
      - series: 'tierstat_prompt_tokens_total{instance="new", class="default"}'
        values: _x60 0+100000x4 500000+100000x19 2500000+100000x44
      - series: 'tierstat_cached_tokens_total{instance="new", class="default", tier="1:fs"}'
        values: _x60 0+60000x4 250000+10000x19 529000+89000x44
      - series: 'tierstat_prompt_tokens_total{instance="restarted", class="default"}'
        values: 0+100000x59 0+100000x24 2500000+100000x44
      - series: 'tierstat_cached_tokens_total{instance="restarted", class="default", tier="1:fs"}'
        values: 0+89000x59 0+10000x24 329000+89000x44
      - series: 'tierstat_prompt_tokens_total{instance="back after ten minutes", class="default"}'
        values: 0+100000x59 _x10 0+100000x23 2400000+100000x35
      - series: 'tierstat_cached_tokens_total{instance="back after ten minutes", class="default", tier="1:fs"}'
        values: 0+89000x59 _x10 0+10000x23 319000+89000x35
      - series: 'tierstat_prompt_tokens_total{instance="back after an hour", class="default"}'
        values: 0+100000x29 _x60 0+100000x24 2500000+100000x14
      - series: 'tierstat_cached_tokens_total{instance="back after an hour", class="default", tier="1:fs"}'
        values: 0+89000x29 _x60 0+10000x24 329000+89000x14
      - series: 'tierstat_prompt_tokens_total{instance="always low", class="default"}'
        values: 0+100000x59 6000000+100000x69
      - series: 'tierstat_cached_tokens_total{instance="always low", class="default", tier="1:fs"}'
        values: 0+8000x59 474000+2000x69
      - series: 'tierstat_prompt_tokens_total{instance="a little lower", class="default"}'
        values: 0+100000x59 6000000+100000x69
      - series: 'tierstat_cached_tokens_total{instance="a little lower", class="default", tier="1:fs"}'
        values: 0+89000x59 5321000+70000x69
      - series: 'tierstat_prompt_tokens_total{instance="one burst", class="default"}'
        values: 0+100000x59 6000000+100000x3 6400000+100000x65
      - series: 'tierstat_cached_tokens_total{instance="one burst", class="default", tier="1:fs"}'
        values: 0+89000x59 5251000+0x3 5340000+89000x65
    promql_expr_test:
      - expr: 'count_over_time(ALERTS{alertstate="firing"}[130m])'
        eval_time: 129m
        exp_samples: []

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
