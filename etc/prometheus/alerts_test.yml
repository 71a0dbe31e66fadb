# For `promtool test rules`. In each case pool "bad" must alert, and pool "fine" must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: the supervisor
    interval: 1m
    input_series:
      - {series: 'up{job="coppice", instance="bad"}', values: 1 0x20}
      - {series: 'up{job="coppice", instance="fine"}', values: 1 0 1x20}
      - {series: 'coppice_daemon_restarts_total{instance="bad"}', values: 0x5 1x15}
      - {series: 'coppice_daemon_restarts_total{instance="fine"}', values: 3x20}
    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="CoppiceDown", instance="bad"}', value: 1}
          - {labels: '{alertname="CoppiceDaemonRestarted", instance="bad"}', value: 1}

  - name: capacity
    interval: 1m
    input_series:
      - {series: 'coppice_pool_workers_wanted{pool="bad"}', values: 4x30}
      - {series: 'coppice_pool_workers_ready{pool="bad"}', values: 3x14 0x15}
      - {series: 'coppice_pool_state{pool="bad", state="held"}', values: 0x14 1x15}
      - {series: 'coppice_pool_workers_wanted{pool="fine"}', values: 4x30}
      - {series: 'coppice_pool_workers_ready{pool="fine"}', values: 4x10 3 3 0 4x16}
      - {series: 'coppice_pool_state{pool="fine", state="running"}', values: 1x30}
      - {series: 'coppice_pool_workers_wanted{pool="stopped"}', values: 0x30}
      - {series: 'coppice_pool_workers_ready{pool="stopped"}', values: 0x30}
    promql_expr_test:
      - expr: sum by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="CoppicePoolDegraded", pool="bad"}', value: 1}
      - expr: sum by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CoppicePoolDown", pool="bad"}', value: 1}
          - {labels: '{alertname="CoppicePoolHeld", pool="bad"}', value: 1}
    alert_rule_test:
      - alertname: CoppicePoolHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, pool: bad, state: held}
            exp_annotations: {summary: bad stays down until `coppice start bad`.}

  - name: counters
    interval: 1m
    input_series:
      - {series: 'coppice_pool_workers_wanted{pool="bad"}', values: 2x90}
      - {series: 'coppice_pool_recycles_total{pool="bad"}', values: 0+1x90}
      - {series: 'coppice_pool_crashes_total{pool="bad"}', values: 0+2x90}
      - {series: 'coppice_pool_ooms_total{pool="bad"}', values: 0x80 1x10}
      - {series: 'coppice_pool_dropped_log_bytes_total{pool="bad"}', values: 0x80 4096x10}
      - {series: 'coppice_pool_workers_wanted{pool="fine"}', values: 100x90}
      - {series: 'coppice_pool_recycles_total{pool="fine"}', values: 0+1x90}
      - {series: 'coppice_pool_crashes_total{pool="fine"}', values: 0x85 1x5}
      - {series: 'coppice_pool_ooms_total{pool="fine"}', values: 0 1x90}
      - {series: 'coppice_pool_dropped_log_bytes_total{pool="fine"}', values: 0 4096x90}
    promql_expr_test:
      - expr: sum by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="CoppiceRecyclingOften", pool="bad"}', value: 1}
          - {labels: '{alertname="CoppiceCrashLoop", pool="bad"}', value: 1}
          - {labels: '{alertname="CoppiceOutOfMemory", pool="bad"}', value: 1}
          - {labels: '{alertname="CoppiceOutputDropped", pool="bad"}', value: 1}

  - name: workers
    interval: 1m
    input_series:
      - {series: 'coppice_worker_time_to_limit_seconds{pool="bad", slot="2"}', values: 3500-60x20}
      - {series: 'coppice_worker_cpu_throttled_ratio{pool="bad", slot="2"}', values: 0.5x20}
      - {series: 'coppice_worker_time_to_limit_seconds{pool="fine", slot="2"}', values: 86400-60x20}
      - {series: 'coppice_worker_cpu_throttled_ratio{pool="fine", slot="2"}', values: 0x15 0.5x5}
    promql_expr_test:
      - expr: sum by (alertname, pool, slot) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CoppiceWorkerLeaking", pool="bad", slot="2"}', value: 1}
          - {labels: '{alertname="CoppiceWorkerThrottled", pool="bad", slot="2"}', value: 1}
