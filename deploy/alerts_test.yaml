# promtool test rules alerts_test.yaml
# Each check lists every alert that fires at that time, so a false alarm fails too.
rule_files: [alerts.yaml]

tests:
  - name: a takeover is quiet, until the old leader has been gone for long
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="invalidator", instance="b"}', values: 1x12}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1 1 stale}
      - {series: 'invalidator_leader{job="invalidator", instance="b"}', values: 0 0 0 1x9}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="InvalidatorProcessDown", job="invalidator", instance="a"}', value: 1}

  - name: only standbys
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x5}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="InvalidatorNoLeader", job="invalidator"}', value: 1}

  - name: every process is down
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="InvalidatorNoLeader", job="invalidator"}', value: 1}

  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="InvalidatorNoLeader"}', value: 1}

  - name: a cache outage, and its end
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_cache_up{job="invalidator", instance="a", cache="eu"}', values: 1 0x5 1x5}
      - {series: 'invalidator_oldest_change_age_seconds{job="invalidator", instance="a"}', values: 0 30+60x5 0x5}
      - {series: 'invalidator_dead_letters{job="invalidator", instance="a"}', values: 0 3x5 0x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="InvalidatorCacheStale", job="invalidator"}', value: 1}
          - {labels: '{alertname="InvalidatorCacheDown", job="invalidator", cache="eu"}', value: 1}
          - {labels: '{alertname="InvalidatorDeadLetters", job="invalidator"}', value: 1}
      - expr: *firing
        eval_time: 8m
        exp_samples: []

  - name: a stream that is closed, and later one that is silent
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_stream_up{job="invalidator", instance="a"}', values: 0x2 1x9}
      - {series: 'invalidator_last_event_age_seconds{job="invalidator", instance="a"}', values: 0x5 40+60x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="InvalidatorBinlogSilent", job="invalidator"}', value: 1}
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="InvalidatorBinlogSilent", job="invalidator"}', value: 1}

  - name: rules in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_sweeps_owed{job="invalidator", instance="a", rule="product"}', values: _ 1x9}
      - {series: 'invalidator_rules_broken{job="invalidator", instance="a", rule="product"}', values: _ 1x9}
      - {series: 'invalidator_rules_file_invalid{job="invalidator", instance="a"}', values: 0 1x9}
      - {series: 'invalidator_lookup_failures_total{job="invalidator", instance="a", rule="product"}', values: 0+5x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="InvalidatorSweepOwed", job="invalidator", rule="product"}', value: 1}
          - {labels: '{alertname="InvalidatorRuleBroken", job="invalidator", rule="product"}', value: 1}
          - {labels: '{alertname="InvalidatorRulesFileInvalid", job="invalidator", instance="a"}', value: 1}
          - {labels: '{alertname="InvalidatorLookupFailing", job="invalidator", rule="product"}', value: 1}

  - name: replicas that lag, are down or keep up
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_replica_lag_seconds{job="invalidator", instance="a", replica="slow"}', values: 0+60x10}
      - {series: 'invalidator_replica_up{job="invalidator", instance="a", replica="down"}', values: 0x10}
      - {series: 'invalidator_replica_lag_seconds{job="invalidator", instance="a", replica="fine"}', values: 3x10}
      - {series: 'invalidator_replica_up{job="invalidator", instance="a", replica="fine"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="InvalidatorReplicaBehind", job="invalidator", replica="slow"}', value: 1}
          - {labels: '{alertname="InvalidatorReplicaBehind", job="invalidator", replica="down"}', value: 1}

  - name: one failed checkpoint is quiet, and many are not
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x20}
      - {series: 'invalidator_checkpoint_failures_total{job="invalidator", instance="a"}', values: 0 1x7 2+9x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="InvalidatorCheckpointFailing", job="invalidator"}', value: 1}

  - name: a gap at start, and one later
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x30}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x30}
      - {series: 'invalidator_gaps_total{job="invalidator", instance="a"}', values: 1x20 2x9}
      - {series: 'process_start_time_seconds{job="invalidator", instance="a"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="InvalidatorBinlogGap", job="invalidator", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 18m
        exp_samples: []
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="InvalidatorBinlogGap", job="invalidator", instance="a"}', value: 1}

  - name: a misspelled key beside a good one
    interval: 1m
    input_series:
      - {series: 'up{job="invalidator", instance="a"}', values: 1x90}
      - {series: 'invalidator_leader{job="invalidator", instance="a"}', values: 1x90}
      - {series: 'invalidator_keys_sent_total{job="invalidator", instance="a", rule="product"}', values: 0+100x90}
      - {series: 'invalidator_keys_existed_total{job="invalidator", instance="a", rule="product"}', values: 0x90}
      - {series: 'invalidator_keys_sent_total{job="invalidator", instance="a", rule="good"}', values: 0+100x90}
      - {series: 'invalidator_keys_existed_total{job="invalidator", instance="a", rule="good"}', values: 0+1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="InvalidatorRuleNeverHits", job="invalidator", rule="product"}', value: 1}
