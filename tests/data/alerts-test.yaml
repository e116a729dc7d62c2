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
  - interval: 1m
    input_series:
      - {series: 'provreq_leader{job="stuck", instance="a"}', values: 1+0x60}
      - {series: 'provreq_placeholder_wait_seconds{job="stuck", instance="a"}', values: 0+60x19 0+0x40}
      - {series: 'provreq_leader{job="brief", instance="b"}', values: 1+0x60}
      - {series: 'provreq_placeholder_wait_seconds{job="brief", instance="b"}', values: 2+0x60}
      - {series: 'provreq_placeholder_failures_total{job="brief"}', values: 1+0x5 2+0x54}
      - {series: 'provreq_placeholder_failures_total{job="denied"}', values: 1+2x19 40+0x40}
      - {series: 'provreq_hand_overs_total{result="bound"}', values: _ 1+9x60}
      - {series: 'provreq_hand_overs_total{result="timed_out"}', values: _ 1+0x60}
    alert_rule_test:
      - alertname: ProvreqPlaceholdersNotBinding
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations:
              summary: Placeholders of stuck do not bind, so grants wait or room is not held.
          - exp_labels: {job: denied, severity: warning}
            exp_annotations:
              summary: Placeholders of denied do not bind, so grants wait or room is not held.
      - {alertname: ProvreqPlaceholdersNotBinding, eval_time: 30m, exp_alerts: []}
      - alertname: ProvreqHandOverFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {result: timed_out, severity: warning}
            exp_annotations:
              summary: A hand-over of booked room ended as timed_out, so a job's pod may wait.
      - {alertname: ProvreqHandOverFailed, eval_time: 30m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'provreq_unserved_requests{job="a"}', values: 0 1 1 0+0x6 2+0x19 0+0x30}
      - {series: 'provreq_unserved_requests{job="b"}', values: 0 1 1 0+0x6 2+0x19 0+0x30}
    alert_rule_test:
      - {alertname: ProvreqUnservedRequests, eval_time: 2m, exp_alerts: []}
      - alertname: ProvreqUnservedRequests
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No controller serves the class of 2 request(s), so their jobs wait.
      - {alertname: ProvreqUnservedRequests, eval_time: 40m, exp_alerts: []}
