# Prometheus alert rules. docs/runbook.md says what to do about each.
# They find the nodes by cuckood_build_info, so the job can have any name, and they leave alone
# any memcached that the same Prometheus scrapes.
groups:
  - name: cuckood
    rules:
      - record: instance:cuckood_reads:rate10m
        expr: >-
          sum without (command, status) (rate(memcached_commands_total{command="get"}[10m]))
          and on (job, instance) cuckood_build_info
      - record: instance:cuckood_hit_ratio:rate10m
        expr: >-
          sum without (command, status) (rate(memcached_commands_total{command="get", status="hit"}[10m]))
          / (instance:cuckood_reads:rate10m > 1)
      - record: job:cuckood_nodes:count
        expr: count by (job) (cuckood_build_info)
      # The extra nodes of a rolling update do not last long enough to count here.
      - record: job:cuckood_nodes:min15m
        expr: min_over_time(job:cuckood_nodes:count[15m])

      # A node that has left the targets has no `up` at all. It is missed unless the job has as many
      # nodes as before, since a pod that is replaced comes back under another address.
      - alert: CuckoodDown
        expr: >-
          (
            up == 0
            or (
              last_over_time(up[1d]) unless on (job, instance) up
              unless on (job) job:cuckood_nodes:count >= max_over_time(job:cuckood_nodes:min15m[1d])
            )
          )
          and on (job, instance) last_over_time(cuckood_build_info[1d])
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      # A server that has taken over with its items has not restarted.
      - alert: CuckoodRestarting
        expr: >-
          resets(memcached_uptime_seconds[30m]) > 2 and on (job, instance) cuckood_build_info
          unless on (job, instance) min_over_time(cuckood_handover_items_moved[1m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."}

      # A successor's count may be above 0 when it is first scraped.
      - alert: CuckoodHandoverFailed
        expr: >-
          cuckood_handover_failures_total > (cuckood_handover_failures_total offset 30m)
          or cuckood_handover_failures_total > 0 and memcached_uptime_seconds < 1800
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} lost the other server in a handover."}

      - alert: CuckoodHandoverUnfinished
        expr: cuckood_handover_phase{phase="none"} == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has been in a handover for an hour."}

      - alert: CuckoodMemcachedInUse
        expr: >-
          cuckood_move_other_commands > 0 and ignoring (phase) cuckood_move_phase{phase="cut_over"} == 1
        labels: {severity: critical}
        annotations: {summary: "A client still uses the memcached that {{ $labels.instance }} has cut over from."}

      - alert: CuckoodMemcachedDown
        expr: cuckood_move_memcached_up == 0 and ignoring (phase) cuckood_move_phase{phase="finished"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The memcached that {{ $labels.instance }} is moving from does not answer."}

      - alert: CuckoodSlow
        expr: histogram_quantile(0.99, rate(cuckood_service_time_seconds_bucket[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The p99 service time of {{ $labels.instance }} is over 10 ms."}

      - alert: CuckoodHitRatioFell
        expr: >-
          instance:cuckood_hit_ratio:rate10m
          < avg_over_time(instance:cuckood_hit_ratio:rate10m[6h] offset 1h) - 0.2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The hit ratio of {{ $labels.instance }} is 20 points below its usual level."}

      - alert: CuckoodWouldGainFromMemory
        expr: >-
          cuckood_predicted_hit_ratio{memory_percent="200"}
          - ignoring (memory_percent) cuckood_predicted_hit_ratio{memory_percent="100"} > 0.1
        for: 1h
        labels: {severity: info}
        annotations: {summary: "Twice the memory would add over 10 points to the hit ratio of {{ $labels.instance }}."}

      - alert: CuckoodMemoryCeiling
        expr: cuckood_memory_ceiling_binds == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The container of {{ $labels.instance }} holds its cache below -m."}

      - alert: CuckoodNearConnectionLimit
        expr: >-
          memcached_current_connections / memcached_max_connections > 0.8
          and on (job, instance) cuckood_build_info
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has over 80% of the connections that -c allows."}

      - alert: CuckoodRefusingConnections
        expr: >-
          (rate(memcached_connections_rejected_total[5m]) > 0 or memcached_accepting_connections == 0)
          and on (job, instance) cuckood_build_info
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is refusing connections."}

      - alert: CuckoodRefusingWrites
        expr: >-
          rate(memcached_item_no_memory_total[5m]) + rate(memcached_item_too_large_total[5m]) > 0
          and on (job, instance) cuckood_build_info
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is refusing writes."}

      - alert: CuckoodDroppingClients
        expr: rate(cuckood_connections_dropped_total{reason=~"stalled|error"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is disconnecting clients: {{ $labels.reason }}."}

      - alert: CuckoodLoginsFailing
        expr: rate(cuckood_login_failures_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is refusing logins."}

      - alert: CuckoodReloadFailed
        expr: cuckood_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} could not reload its users, tenants or certificates."}

      - alert: CuckoodCertificateExpiring
        expr: cuckood_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: "The certificate of {{ $labels.instance }} expires within 14 days."}

      - alert: CuckoodDiskFailed
        expr: cuckood_flash_failed == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has stopped using its disk."}

      - alert: CuckoodDiskTooSlow
        expr: >-
          rate(cuckood_flash_dropped_total[5m]) > 0.05 * rate(memcached_extstore_objects_written_total[5m])
          or rate(cuckood_flash_timeouts_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} cannot keep up."}
