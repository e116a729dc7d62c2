# For `promtool test rules`.
rule_files: [../../conf/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'provreq_leader{job="led", instance="a"}', values: 1+0x60}
      - {series: 'provreq_leader{job="led", instance="b"}', values: 0+0x60}
      - {series: 'provreq_leader{job="lost", instance="c"}', values: 0+0x60}
      - {series: 'provreq_write_errors_total{resource="nodes", code="409"}', values: 0+5x60}
      - {series: 'provreq_plugin_faults_total{class="x."}', values: _ _ 1+0x60}
    alert_rule_test:
      - alertname: ProvreqNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: lost, severity: critical}
            exp_annotations: {summary: lost has no leader. Check its rights on Leases.}
      - {alertname: ProvreqWritesFailing, eval_time: 30m, exp_alerts: []}
      - alertname: ProvreqPluginFault
        eval_time: 5m
        exp_alerts:
          - exp_labels: {class: x., severity: warning}
            exp_annotations: {summary: "The plugin of x. broke its contract, which fails requests."}
      - {alertname: ProvreqPluginFault, eval_time: 30m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'provreq_verdicts_total{class="x.", reason="CapacityLost"}', values: _ 1+0x38 2+0x20}
      - {series: 'provreq_verdicts_total{class="y.", reason="CapacityIsFound"}', values: _ 1+1x60}
    alert_rule_test:
      - alertname: ProvreqBookingLost
        eval_time: 5m
        exp_alerts: &lost
          - exp_labels: {class: x., reason: CapacityLost, severity: warning}
            exp_annotations: {summary: "A grant of x. lost its room, so its job may be stuck Pending."}
      - {alertname: ProvreqBookingLost, eval_time: 30m, exp_alerts: []}
      - {alertname: ProvreqBookingLost, eval_time: 45m, exp_alerts: *lost}
