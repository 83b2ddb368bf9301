# Each test has a series that raises its alert, and one like it that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="weir",instance="a"}', values: 0x20}
      - {series: 'up{job="weir",instance="b"}', values: 1x20}
      - {series: 'up{job="other",instance="c"}', values: 0x20}
    alert_rule_test:
      - alertname: WeirDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: weir, instance: a}
            exp_annotations: {summary: "a is down, or refuses Prometheus's token"}
  - interval: 1m
    input_series:
      - {series: 'weir_reload_failures_total{instance="a"}', values: 0x10 1x10}
      - {series: 'weir_reload_failures_total{instance="b"}', values: 3x20}
    alert_rule_test:
      - alertname: WeirReloadRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has refused its file and kept the old configuration; run weir check"}
  - interval: 1m
    input_series:
      - {series: 'weir_tls_expiry_timestamp_seconds{instance="a"}', values: 86400x20}
      - {series: 'weir_tls_expiry_timestamp_seconds{instance="b"}', values: 2592000x20}
      - {series: 'weir_tls_expiry_timestamp_seconds{instance="no-tls"}', values: 0x20}
    alert_rule_test:
      - alertname: WeirCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A certificate on a has less than a week left"}
  - interval: 1m
    input_series:
      - {series: 'weir_requests_total{route="price",code="200"}', values: 0+90x20}
      - {series: 'weir_requests_total{route="price",code="502"}', values: 0+10x20}
      - {series: 'weir_requests_total{route="item",code="404"}', values: 0+99x20}
      - {series: 'weir_requests_total{route="item",code="502"}', values: 0+1x20}
    alert_rule_test:
      - alertname: WeirRouteFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, route: price}
            exp_annotations: {summary: "Route price answers over 5% of its requests with 5xx"}
  - interval: 1m
    input_series:
      - {series: 'weir_degraded_total{route="price",by="stale"}', values: 0+10x20}
      - {series: 'weir_degraded_total{route="item",by="stale"}', values: 0x16 5x4}
    alert_rule_test:
      - alertname: WeirRouteDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, route: price}
            exp_annotations: {summary: "Route price hides failures with stale copies or its fallback"}
  - interval: 1m
    input_series:
      - {series: 'weir_upstream_breaker_state{upstream="price"}', values: 1x18 2 1}
      - {series: 'weir_upstream_breaker_state{upstream="item"}', values: 0x19 1}
    alert_rule_test:
      - alertname: WeirBreakerOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, upstream: price}
            exp_annotations: {summary: "Upstream price is failing, and its breaker holds traffic back"}
  - interval: 1m
    input_series:
      - {series: 'weir_upstream_server_up{upstream="app",server="a"}', values: 0x20}
      - {series: 'weir_upstream_server_drained{upstream="app",server="a"}', values: 0x20}
      - {series: 'weir_upstream_server_up{upstream="app",server="b"}', values: 0x20}
      - {series: 'weir_upstream_server_drained{upstream="app",server="b"}', values: 1x20}
    alert_rule_test:
      - alertname: WeirServerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: app, server: a}
            exp_annotations: {summary: "Server a of upstream app is down"}
  - interval: 1m
    input_series:
      - {series: 'weir_upstream_shed_total{upstream="price",reason="overload"}', values: 0+10x20}
      - {series: 'weir_upstream_shed_total{upstream="item",reason="breaker_open"}', values: 0+10x20}
    alert_rule_test:
      - alertname: WeirUpstreamOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, upstream: price}
            exp_annotations: {summary: "Upstream price is offered more than it can bear, and weir refuses the rest"}
  - interval: 1m
    input_series:
      - {series: 'weir_store_shard_up{store="redis",shard="a"}', values: 0x20}
      - {series: 'weir_store_shard_up{store="redis",shard="b"}', values: 1x20}
    alert_rule_test:
      - alertname: WeirStoreShardDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, store: redis, shard: a}
            exp_annotations: {summary: "Shard a of store redis is out of use"}
  - interval: 1m
    input_series:
      - {series: 'weir_filter_ready{filter="skus"}', values: 0x20}
      - {series: 'weir_filter_ready{filter="users"}', values: 1x15 0x5}
    alert_rule_test:
      - alertname: WeirFilterNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, filter: skus}
            exp_annotations: {summary: "Filter skus lets every id through"}
  - interval: 1m
    input_series:
      - {series: 'weir_bus_full{instance="a"}', values: 1x20}
      - {series: 'weir_bus_full{instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: WeirBusFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a refuses messages and jobs for lack of room"}
  - interval: 1m
    input_series:
      - {series: 'weir_bus_bytes{instance="a"}', values: 90x20}
      - {series: 'weir_bus_max_bytes{instance="a"}', values: 100x20}
      - {series: 'weir_bus_bytes{instance="b"}', values: 70x20}
      - {series: 'weir_bus_max_bytes{instance="b"}', values: 100x20}
    alert_rule_test:
      - alertname: WeirBusFillingUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The bus on a has used over 80% of bus.max_disk"}
  - interval: 1m
    input_series:
      - {series: 'weir_bus_refused_total{instance="a"}', values: 0+5x20}
      - {series: 'weir_bus_refused_total{instance="b"}', values: 5x20}
    alert_rule_test:
      - alertname: WeirBusRefusing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a refuses publishers; look for a group at its max_backlog"}
  - interval: 1m
    input_series:
      - {series: 'weir_group_oldest_age_seconds{group="mail"}', values: 600+60x20}
      - {series: 'weir_group_paused{group="mail"}', values: 0x20}
      - {series: 'weir_group_oldest_age_seconds{group="audit"}', values: 600+60x20}
      - {series: 'weir_group_paused{group="audit"}', values: 1x20}
    alert_rule_test:
      - alertname: WeirGroupBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: mail}
            exp_annotations: {summary: "A message has waited over 15 minutes in group mail"}
  - interval: 1m
    input_series:
      - {series: 'weir_queue_oldest_age_seconds{queue="orders"}', values: 600+60x20}
      - {series: 'weir_queue_oldest_age_seconds{queue="reports"}', values: 60x20}
    alert_rule_test:
      - alertname: WeirQueueBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "A job has waited over 15 minutes in queue orders"}
  - interval: 1m
    input_series:
      - {series: 'weir_queue_detached{queue="orders"}', values: 1x20}
      - {series: 'weir_group_detached{group="mail"}', values: 0x20}
    alert_rule_test:
      - alertname: WeirDetached
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "orders has left the configuration, and delivers nothing"}
  - interval: 1m
    input_series:
      - {series: 'weir_group_stalled{group="mail"}', values: 1x10}
      - {series: 'weir_group_stalled{group="audit"}', values: 0x8 1x2}
    alert_rule_test:
      - alertname: WeirStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, group: mail}
            exp_annotations: {summary: "Group mail gets no messages from RabbitMQ"}
  - interval: 1m
    input_series:
      - {series: 'weir_group_dead_letters{group="mail"}', values: 2x20}
      - {series: 'weir_group_dead_letters{group="audit"}', values: 2x10 0x10}
    alert_rule_test:
      - alertname: WeirDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, group: mail}
            exp_annotations: {summary: "Group mail has dead letters; see weir dead mail"}
  - interval: 1m
    input_series:
      - {series: 'weir_queue_outcomes_total{queue="orders",outcome="dead"}', values: 0x10 1x10}
      - {series: 'weir_queue_outcomes_total{queue="reports",outcome="retried"}', values: 0+1x20}
    alert_rule_test:
      - alertname: WeirJobsFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders, outcome: dead}
            exp_annotations: {summary: "Jobs have failed for good; see weir jobs --queue orders --state failed"}
  - interval: 1m
    input_series:
      - {series: 'weir_schedule_next_timestamp_seconds{schedule="nightly"}', values: 60x20}
      - {series: 'weir_schedule_next_timestamp_seconds{schedule="minutely"}', values: 60+60x20}
    alert_rule_test:
      - alertname: WeirScheduleLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, schedule: nightly}
            exp_annotations: {summary: "Schedule nightly is over 5 minutes late"}
  - interval: 1m
    input_series:
      - {series: 'weir_cluster_writable{instance="a"}', values: 0x20}
      - {series: 'weir_cluster_writable{instance="b"}', values: 1x19 0}
    alert_rule_test:
      - alertname: WeirClusterNotWritable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot reach the bus, and refuses messages and jobs"}
  - interval: 1m
    input_series:
      - {series: 'weir_cluster_caught_up{instance="a"}', values: 1x20}
      - {series: 'weir_cluster_replicated{instance="a"}', values: 0x20}
      - {series: 'weir_cluster_caught_up{instance="b"}', values: 1x20}
      - {series: 'weir_cluster_replicated{instance="b"}', values: 1x20}
    alert_rule_test:
      - alertname: WeirClusterNodeBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a misses purges or its copy of the bus is behind; stop no other node"}
