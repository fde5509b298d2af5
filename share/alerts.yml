# Prometheus alert rules for the metrics of `braid stats --prometheus`, with or without --brief.
# Name this file under `rule_files`. They suit a scrape every 15 to 60 seconds. To change an alert's patience, change
# its `for`.
groups:
  - name: braid
    rules:
      - alert: BraidNicDown
        expr: max by (host, nic) (braid_nic_state{state="down"}) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "No peer answers through {{ $labels.host }}/{{ $labels.nic }}."
          description: "The fault is in this NIC, or at the far end of all its rails. `braid why` says which."

      - alert: BraidFailover
        expr: sum by (host, nic) (increase(braid_nic_failovers_total[5m])) > 0
        labels:
          severity: info
        annotations:
          summary: "A rail of {{ $labels.host }}/{{ $labels.nic }} went down in the last 5 minutes."
          description: "The fault may be at either end. If it is still down, `braid why` says where."

      - alert: BraidNicSlow
        expr: |
          count by (host, nic) (
            (braid_nic_speed_bytes_per_second > 0)
              < ignoring (nic) group_left 0.5 * max without (nic) (braid_nic_speed_bytes_per_second)
            or
            (braid_nic_speed_bytes_per_second > 0)
              < on (job_id, communicator) group_left
                quantile by (job_id, communicator) (0.5, braid_nic_speed_bytes_per_second > 0) / 3
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }}/{{ $labels.nic }} sends much more slowly than other NICs."
          description: "The fault is in this NIC, or at the far end of its rails. `braid why` says which."

      # The counter also shows an outage that began and ended between two scrapes.
      - alert: BraidPeerUnreachable
        expr: |
          sum by (job_id, host) (
            braid_station_troubled_peers{cause=~"unreachable|blocked"} > 0
            or increase(braid_station_stalls_total{cause=~"unreachable|blocked"}[5m]) > 0
          )
        labels:
          severity: critical
        annotations:
          summary: "No data got through from {{ $labels.host }} to a peer, on any rail."
          description: "The job fails if this lasts for BRAID_PEER_TIMEOUT. `braid why` names the host or link."

      - alert: BraidRankStopped
        expr: min by (job_id, host, rank, pid) (braid_station_age_seconds) > 3
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Process {{ $labels.pid }} on {{ $labels.host }} does not run."
          description: "Look for a debugger, a checkpoint, a frozen cgroup or too few CPUs."

      - alert: BraidPeerLost
        expr: sum by (job_id, host) (braid_station_troubled_peers{cause=~"gone|closed"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "A rank on {{ $labels.host }} has lost a request, as its peer died or closed its communicator."
          description: "`braid why` names the peer."

      - alert: BraidJobStuck
        expr: |
          max by (job_id) (braid_station_oldest_request_seconds) > 2
          and min by (job_id) ((braid_station_idle_seconds > 0) + braid_station_age_seconds) > 2
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Ranks of job {{ $labels.job_id }} wait on the network, and none posts anything."
          description: "`braid why` names the rank that they wait for."
