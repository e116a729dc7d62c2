# Prometheus rules. They expect one job for each shard, with "provreq" in its name.
groups:
  - name: provreq
    rules:
      - alert: ProvreqDown
        expr: max by (job) (up{job=~".*provreq.*"}) == 0 or absent(up{job=~".*provreq.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No provreq instance answers, so no request is decided.
      - alert: ProvreqNoLeader
        expr: max by (job) (provreq_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader. Check its rights on Leases."
      - alert: ProvreqNotReady
        expr: provreq_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no current view of the cluster. /readyz says why."
      - alert: ProvreqQueueStalled
        expr: provreq_queue_age_seconds > 300 and provreq_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A request has had no verdict for {{ $value | humanizeDuration }}.
      - alert: ProvreqUnservedRequests
        # Every instance of every shard counts the same requests.
        expr: max(provreq_unserved_requests) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No controller serves the class of {{ $value }} request(s), so their jobs wait.
      - alert: ProvreqWritesFailing
        # 404 and 409 are races that the next watch event settles.
        expr: rate(provreq_write_errors_total{code!~"404|409"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes to {{ $labels.resource }} keep failing with status {{ $labels.code }}.
      - alert: ProvreqWatchesFailing
        expr: rate(provreq_watch_errors_total{code!~"404|410"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.resource }} keeps failing with status {{ $labels.code }}.
      - alert: ProvreqReloadFailed
        expr: provreq_config_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration is not valid. The old one is in force, but a restart will fail.
      - alert: ProvreqPluginFault
        # A counter has no series before its first event, and increase() would miss that one.
        # Ranges keep the alert up when the instance restarts.
        expr: >-
          increase(provreq_plugin_faults_total[15m]) > 0
          or last_over_time(provreq_plugin_faults_total[15m])
          unless last_over_time(provreq_plugin_faults_total[15m] offset 15m)
        labels: {severity: warning}
        annotations:
          summary: The plugin of {{ $labels.class }} broke its contract, which fails requests.
      - alert: ProvreqUnreadableRecord
        expr: >-
          increase(provreq_unreadable_records_total[15m]) > 0
          or last_over_time(provreq_unreadable_records_total[15m])
          unless last_over_time(provreq_unreadable_records_total[15m] offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A stored booking is {{ $labels.cause }}. The log names its request.
      - alert: ProvreqBookingLost
        expr: >-
          increase(provreq_verdicts_total{reason="CapacityLost"}[15m]) > 0
          or last_over_time(provreq_verdicts_total{reason="CapacityLost"}[15m])
          unless last_over_time(provreq_verdicts_total[15m] offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A grant of {{ $labels.class }} lost its room, so its job may be stuck Pending.
      - alert: ProvreqPlaceholdersNotBinding
        # One that fails is replaced by a new one, so its age alone would not show it.
        expr: >-
          max by (job) (provreq_placeholder_wait_seconds > 60 and on (instance) provreq_leader == 1)
          or sum by (job) (rate(provreq_placeholder_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Placeholders of {{ $labels.job }} do not bind, so grants wait or room is not held."
      - alert: ProvreqHandOverFailed
        expr: >-
          increase(provreq_hand_overs_total{result!="bound"}[15m]) > 0
          or last_over_time(provreq_hand_overs_total{result!="bound"}[15m])
          unless last_over_time(provreq_hand_overs_total[15m] offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A hand-over of booked room ended as {{ $labels.result }}, so a job's pod may wait.
      - alert: ProvreqNodeGroupBackedOff
        expr: provreq_node_group_backed_off == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The node group {{ $labels.group }} does not deliver nodes.
