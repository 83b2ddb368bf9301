# Alert rules for weir. WeirDown expects the scrape job to be named weir.
groups:
  - name: weir-node
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or refuses Prometheus's token"
      - alert: WeirReloadRefused
        expr: increase(weir_reload_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused its file and kept the old configuration; run weir check"
      - alert: WeirCertificateExpiring
        expr: (weir_tls_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A certificate on {{ $labels.instance }} has less than a week left"

  - name: weir-traffic
    rules:
      - alert: WeirRouteFailing
        expr: |
          sum without (code) (rate(weir_requests_total{code=~"5.."}[5m]))
            / sum without (code) (rate(weir_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} answers over 5% of its requests with 5xx"
      # Clients see no errors meanwhile, so the alert above stays silent.
      - alert: WeirRouteDegraded
        expr: sum without (by) (rate(weir_degraded_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} hides failures with stale copies or its fallback"
      - alert: WeirBreakerOpen
        expr: weir_upstream_breaker_state > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Upstream {{ $labels.upstream }} is failing, and its breaker holds traffic back"
      - alert: WeirServerDown
        expr: weir_upstream_server_up == 0 unless weir_upstream_server_drained > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of upstream {{ $labels.upstream }} is down"
      - alert: WeirUpstreamOverloaded
        expr: sum without (reason) (rate(weir_upstream_shed_total{reason=~"pool_full|queue_timeout|overload"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Upstream {{ $labels.upstream }} is offered more than it can bear, and weir refuses the rest"
      - alert: WeirStoreShardDown
        expr: weir_store_shard_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} of store {{ $labels.store }} is out of use"
      - alert: WeirFilterNotReady
        expr: weir_filter_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Filter {{ $labels.filter }} lets every id through"

  - name: weir-bus
    rules:
      - alert: WeirBusFull
        expr: weir_bus_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses messages and jobs for lack of room"
      - alert: WeirBusFillingUp
        expr: weir_bus_bytes / (weir_bus_max_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bus on {{ $labels.instance }} has used over 80% of bus.max_disk"
      - alert: WeirBusRefusing
        expr: rate(weir_bus_refused_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses publishers; look for a group at its max_backlog"
      - alert: WeirGroupBehind
        expr: weir_group_oldest_age_seconds > 900 unless weir_group_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over 15 minutes in group {{ $labels.group }}"
      - alert: WeirQueueBehind
        expr: weir_queue_oldest_age_seconds > 900 unless weir_queue_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job has waited over 15 minutes in queue {{ $labels.queue }}"
      - alert: WeirDetached
        expr: weir_group_detached == 1 or weir_queue_detached == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.group $labels.queue }} has left the configuration, and delivers nothing"
      - alert: WeirStalled
        expr: weir_group_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} gets no messages from RabbitMQ"
      - alert: WeirDeadLetters
        expr: weir_group_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has dead letters; see weir dead {{ $labels.group }}"
      - alert: WeirJobsFailed
        expr: increase(weir_queue_outcomes_total{outcome="dead"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Jobs have failed for good; see weir jobs --queue {{ $labels.queue }} --state failed"
      - alert: WeirScheduleLate
        expr: time() - (weir_schedule_next_timestamp_seconds > 0) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Schedule {{ $labels.schedule }} is over 5 minutes late"

  - name: weir-cluster
    rules:
      - alert: WeirClusterNotWritable
        expr: weir_cluster_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the bus, and refuses messages and jobs"
      - alert: WeirClusterNodeBehind
        expr: weir_cluster_caught_up == 0 or weir_cluster_replicated == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} misses purges or its copy of the bus is behind; stop no other node"
