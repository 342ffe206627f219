# Alert rules for ingestd, scraped as the job "ingestd". An alarm can come and go
# between two scrapes, so loss is judged by the counters.
groups:
  - name: ingestd
    rules:
      - alert: IngestdDown
        expr: up{job="ingestd"} == 0 or ingestd_ready == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "ingestd on {{ $labels.instance }} is down or not ready"
      - alert: IngestdRestarted
        expr: changes(ingestd_start_time_seconds[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "ingestd on {{ $labels.instance }} has restarted"
      - alert: IngestdCoreStalled
        expr: ingestd_core_stalled == 1
        labels: {severity: critical}
        annotations:
          summary: "The polling thread on core {{ $labels.core }} does not respond"
      - alert: IngestdLinkDown
        expr: ingestd_port_link_up == 0
        labels: {severity: critical}
        annotations:
          summary: "The link of port {{ $labels.port }} is down"
      - alert: IngestdFlowNotReceiving
        expr: ingestd_flow_state{state="receiving"} == 0 unless ignoring (state) ingestd_flow_state{state="disconnected"} == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} gets no video"
      - alert: IngestdFlowNotAdmitted
        expr: ingestd_flow_alarm{code="not_admitted"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} could not be admitted; ingestd status gives the cause"
      - alert: IngestdReloadRejected
        expr: ingestd_alarm{code="reload_rejected"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The config on {{ $labels.instance }} is not the one on air, and a restart would use it"
      - alert: IngestdHostAlarm
        expr: ingestd_alarm{code!="reload_rejected"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.code }}; its log gives the cause"
      - alert: IngestdPicturesLost
        expr: sum without (result) (increase(ingestd_flow_grains_total{result!="complete"}[2m])) > 0
          unless ignoring (state) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} has had damaged or missing pictures"
      - alert: IngestdFlowAlarm
        expr: ingestd_flow_alarm{code!~"no_packets|core_stalled|target_down|not_admitted"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} has the alarm {{ $labels.code }}; ingestd status gives its cause"
      - alert: IngestdLegLoss
        expr: increase(ingestd_leg_lost_packets_total[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Leg {{ $labels.leg }} of {{ $labels.flow }}, on port {{ $labels.port }}, loses packets"
      - alert: IngestdHostTooSlow
        expr: increase(ingestd_port_missed_packets_total[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} drops packets in its receive ring"
      - alert: IngestdCoreBusy
        expr: rate(ingestd_core_busy_seconds_total[2m]) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Polling core {{ $labels.core }} is over 85% busy"
      - alert: IngestdBudgetLow
        expr: ingestd_memseg_lists{use="free"} < 4
        labels: {severity: warning}
        annotations:
          summary: "There is room for only {{ $value }} more flows"
      - alert: IngestdTargetNotConnected
        expr: ingestd_replication_target_state{state="connected"} == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} does not reach {{ $labels.target }}"
