# Alert rules for Prometheus: name this file under rule_files, or make its groups the spec of a
# PrometheusRule. They assume one world for each pair of job and namespace, and a scrape at least once a minute.
groups:
  - name: throng
    rules:
      - alert: ThrongHalted
        expr: max by (job, namespace) (throng_state{state="halted"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The simulation has panicked or passed a limit, and the world has stopped.
          description: '"coordinator status" shows the tick, the shard, the processor and the stack.'

      - alert: ThrongNotRunning
        expr: max by (job, namespace) (throng_state{state=~"running|paused|halted"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The world is still forming or recovering, or has no quorum.
          description: '"coordinator status" names the nodes or shards that it waits for.'

      - alert: ThrongStalled
        expr: >-
          max by (job, namespace) (changes(throng_tick[3m])) == 0
          and max by (job, namespace) (count_over_time(throng_tick[3m])) >= 2
          and min by (job, namespace) (min_over_time(throng_state{state="running"}[3m])) == 1
          and max by (job, namespace) (throng_state{state="running"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The world should be running, but no tick has ended for three minutes.
          description: A processor may be in an endless loop. "coordinator status" names it, and shows its stack.

      # A dead world has no series, so it is known by those of the day before. Its gateways may outlive it.
      - alert: ThrongAbsent
        expr: >-
          max by (job, namespace) (last_over_time(throng_build_info{role!="gateway"}[1d]))
          unless max by (job, namespace) (throng_build_info{role!="gateway"})
          or absent_over_time(throng_build_info{role!="gateway"}[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node of the world can be scraped.
          description: All nodes are down, or the network policy keeps Prometheus out.

      - alert: ThrongOutboxDropping
        expr: sum by (job, namespace) (increase(throng_outbox_dropped_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The outbox is full, and its oldest records are being lost.
          description: The backend that reads the outbox is down or too slow, or does not acknowledge.

      # These two fire for an hour. Their counts are the world's, so a pod that starts may already have one above zero.
      - alert: ThrongDiverged
        expr: >-
          max by (job, namespace) (throng_divergences_total)
          > (max by (job, namespace) (max_over_time(throng_divergences_total[1d] offset 1h)) or 0 * max by (job, namespace) (throng_divergences_total))
        labels: {severity: critical}
        annotations:
          summary: A replay differed from what the world had, so ticks that players and backends saw were rewritten.
          description: The simulation is not deterministic. "coordinator status" names the tick, and "--verify" finds the cause.

      - alert: ThrongArchiveGap
        expr: >-
          max by (job, namespace) (throng_archive_lost_ticks_total)
          > (max by (job, namespace) (max_over_time(throng_archive_lost_ticks_total[1d] offset 1h)) or 0 * max by (job, namespace) (throng_archive_lost_ticks_total))
        labels: {severity: critical}
        annotations:
          summary: The archive could not be written for so long that ticks are being lost to it.
          description: '"coordinator status" shows the cause and the gaps.'

      - alert: ThrongArchiveBehind
        expr: max by (job, namespace) (throng_archive_failing == 1 or throng_archive_waiting_segments > 30)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The archive is unreachable, full or too slow. The log keeps what it lacks, up to a limit.
          description: '"coordinator status" shows the cause.'

      - alert: ThrongAtRisk
        expr: >-
          max by (job, namespace) (throng_degraded) == 1
          or max by (job, namespace) (throng_nodes - throng_nodes_alive) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node is down or a checkpoint copy is missing, so another loss may stop the world.
          description: Bring the node back, or replace it after "coordinator remove".

      - alert: ThrongCheckpointsFailing
        expr: >-
          max by (job, namespace) (
            throng_checkpoint_age_seconds > 300 and throng_checkpoint_age_ticks > 0
            or (throng_tick offset 5m > 0 and throng_durable == 1 unless throng_checkpoint_age_seconds)
          ) and max by (job, namespace) (throng_state{state="running"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: There has been no checkpoint for five minutes, so the log and the time to recover are growing.
          description: '"coordinator status" shows the cause, which is often a full volume.'

      - alert: ThrongSlow
        expr: max by (job, namespace, instance, kind) (throng_slow) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A node has a slow disk, link or processor, or gets too little of a core.
          description: '"coordinator status" says what was measured.'

      # Remove this rule if the cluster mixes machines on purpose, and its simulation is portable.
      - alert: ThrongMixedArithmetic
        expr: max by (job, namespace) (throng_mixed_arithmetic) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The nodes round differently, so a simulation that is not portable gets other results after a move or a recovery.
          description: '"coordinator status" says which nodes differ. Run hotloop on the simulation, or keep it on one kind of machine.'

      - alert: ThrongOverloaded
        expr: max by (job, namespace) (avg_over_time(throng_overloaded[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The world runs slower than its tick rate.
          description: If throng_hot_shards is 0, add nodes. Otherwise "coordinator pipeline" shows what the hot shard spends its time on.

      - alert: ThrongRecoveringOften
        expr: max by (job, namespace) (increase(throng_recoveries_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The world has gone back to a checkpoint several times in a quarter of an hour.
          description: Look for pods that run out of memory, throttled CPUs, and lost packets between hosts.
