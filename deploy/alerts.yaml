# Prometheus alert rules. They expect one job for each --name, with "invalidator" in the job's name.
groups:
  - name: invalidator
    rules:
      - alert: InvalidatorCacheStale
        expr: max by (job) (invalidator_oldest_change_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A change made {{ $value | humanizeDuration }} ago is not yet invalidated. See `invalidator status`.

      - alert: InvalidatorNoLeader
        expr: |
          (count by (job) (up{job=~".*invalidator.*"}) unless on (job) invalidator_leader == 1)
          or absent(up{job=~".*invalidator.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process reads the binlog. Check the daemon's log and the state database.

      - alert: InvalidatorBinlogSilent
        expr: max by (job) (invalidator_last_event_age_seconds > 30 or invalidator_stream_up == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The leader hears nothing from MySQL, so new changes go unseen.

      - alert: InvalidatorCacheDown
        expr: min by (job, cache) (invalidator_cache_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Cache {{ $labels.cache }} takes no deletes. They are kept for its return.

      - alert: InvalidatorProcessDown
        expr: up{job=~".*invalidator.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: InvalidatorDeadLetters
        expr: max by (job) (invalidator_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some deletes have failed every retry. See `invalidator deadletter list`.

      - alert: InvalidatorSweepOwed
        expr: max by (job, rule) (invalidator_sweeps_owed) > 0
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.rule }} may have stale keys that only a sweep finds. See `invalidator sweep`.

      - alert: InvalidatorRuleBroken
        expr: max by (job, rule) (invalidator_rules_broken) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.rule }} names a table or column that has gone. See `invalidator check`.

      - alert: InvalidatorRulesFileInvalid
        expr: invalidator_rules_file_invalid > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused the rules file and runs the old rules. See `invalidator check`."

      - alert: InvalidatorReplicaBehind
        expr: max by (job, replica) (invalidator_replica_lag_seconds > 60 or invalidator_replica_up == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Second deletes wait for replica {{ $labels.replica }}. Mend it, or take it out of --replica.

      - alert: InvalidatorCheckpointFailing
        expr: sum by (job) (rate(invalidator_checkpoint_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The checkpoint cannot be stored. Check the state database.

      - alert: InvalidatorLookupFailing
        expr: sum by (job, rule) (rate(invalidator_lookup_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The lookup of rule {{ $labels.rule }} keeps failing. The daemon's log has the error.

      # A gap found at start is counted before the first scrape, where increase() cannot see it.
      - alert: InvalidatorBinlogGap
        expr: |
          increase(invalidator_gaps_total[15m]) > 0
          or (invalidator_gaps_total > 0 and time() - process_start_time_seconds < 15 * 60)
        labels: {severity: warning}
        annotations:
          summary: Changes went missing, so every rule was swept. The daemon's log has the cause.

      # Deleting a misspelled key succeeds, so nothing else would tell.
      - alert: InvalidatorRuleNeverHits
        expr: |
          sum by (job, rule) (increase(invalidator_keys_sent_total[6h])) > 1000
          unless sum by (job, rule) (increase(invalidator_keys_existed_total[6h])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: No key of rule {{ $labels.rule }} was ever in Redis. Check its spelling with `invalidator explain`.
