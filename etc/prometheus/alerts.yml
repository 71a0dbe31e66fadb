# Alerts on Coppice's metrics. Add this file to rule_files, and name the scrape job "coppice".
groups:
  - name: coppice
    rules:
      - alert: CoppiceDown
        expr: up{job="coppice"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Coppice on {{ $labels.instance }} does not answer. Run `coppice status` there.

      - alert: CoppiceDaemonRestarted
        expr: increase(coppice_daemon_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The daemon died and was brought back. See `coppice events`.

      - alert: CoppicePoolDown
        expr: coppice_pool_workers_ready == 0 and coppice_pool_workers_wanted > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pool }} has no ready worker. See `coppice status {{ $labels.pool }}`."

      - alert: CoppicePoolDegraded
        expr: coppice_pool_workers_ready > 0 < coppice_pool_workers_wanted
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }} is short of workers. See `coppice status {{ $labels.pool }}`."

      - alert: CoppicePoolHeld
        expr: coppice_pool_state{state="held"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pool }} stays down until `coppice start {{ $labels.pool }}`."

      - alert: CoppiceCrashLoop
        expr: increase(coppice_pool_crashes_total[10m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }} keeps crashing. See `coppice logs {{ $labels.pool }}`."

      - alert: CoppiceOutOfMemory
        expr: increase(coppice_pool_ooms_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.pool }} was killed for memory. Lower memory.recycle_at, or raise memory.max."

      - alert: CoppiceRecyclingOften
        expr: increase(coppice_pool_recycles_total[1h]) / (coppice_pool_workers_wanted > 0) > 6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers of {{ $labels.pool }} last under 10 minutes. See `coppice explain {{ $labels.pool }}`."

      - alert: CoppiceWorkerLeaking
        expr: coppice_worker_time_to_limit_seconds < 3600
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pool }}:{{ $labels.slot }} will reach its memory limit within an hour."

      - alert: CoppiceWorkerThrottled
        expr: coppice_worker_cpu_throttled_ratio > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.pool }}:{{ $labels.slot }} is held back by its CPU quota."

      - alert: CoppiceOutputDropped
        expr: increase(coppice_pool_dropped_log_bytes_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Output of {{ $labels.pool }} is being lost. Its destination is full or too slow."
