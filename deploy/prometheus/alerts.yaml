# Alert rules for ingestd, scraped as the job "ingestd". An alarm can come and go
# between two scrapes, so loss is judged by the counters. A parked flow fires no rule.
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
          summary: "Flow {{ $labels.flow }} gets nothing that it can use"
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
      - alert: IngestdNotRoutable
        expr: ingestd_alarm{code=~"nmos_not_started|state_unusable"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Controllers cannot switch the flows on {{ $labels.instance }} ({{ $labels.code }}); ingestd status gives the cause"
      - alert: IngestdNotRegistered
        expr: ingestd_alarm{code="nmos_unregistered"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not in an NMOS registry, so controllers may not find it"
      - alert: IngestdConnectionsNotStored
        expr: ingestd_alarm{code="state_not_stored"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "The connections on {{ $labels.instance }} would not outlive a restart"
      - alert: IngestdActivationFailed
        expr: increase(ingestd_nmos_activations_total{result="failed"}[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An IS-05 activation on {{ $labels.instance }} has failed; its log gives the cause"
      - alert: IngestdPTPLost
        expr: ingestd_alarm{code="ptp_lost"} == 1
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "A port of {{ $labels.instance }} hears no PTP grandmaster; ingestd status says which"
      - alert: IngestdPTPOffset
        expr: ingestd_alarm{code="ptp_offset"} == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "The clock of {{ $labels.instance }} is not on PTP's time; ingestd status gives the fix"
      - alert: IngestdPTPSplit
        expr: ingestd_alarm{code="ptp_split"} == 1
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "The ports of {{ $labels.instance }} have different PTP grandmasters"
      - alert: IngestdPTPRelayDown
        expr: ingestd_alarm{code="ptp_relay_down"} == 1
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "A port of {{ $labels.instance }} cannot relay PTP to its TAP; ingestd status gives the cause"
      - alert: IngestdGrandmasterChanged
        expr: increase(ingestd_ptp_grandmaster_changes_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Port {{ $labels.port }} has a new PTP grandmaster"
      - alert: IngestdHostAlarm
        expr: ingestd_alarm{code!~"reload_rejected|nmos_not_started|state_unusable|nmos_unregistered|state_not_stored|ptp_lost|ptp_offset|ptp_split|ptp_relay_down"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.code }}; its log gives the cause"
      - alert: IngestdPicturesLost
        expr: sum without (result) (increase(ingestd_flow_grains_total{result!="complete"}[2m])) > 0
          unless on (job, instance, flow) ingestd_flow_media_info{media="data"}
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} has had damaged or missing pictures"
      # A sender's first grain is always flagged, so a lone damaged grain counts only beside a lost or dropped packet.
      - alert: IngestdDataLost
        expr: sum without (result) (increase(ingestd_flow_grains_total{result!="complete"}[2m])) > 0
          and on (job, instance, flow) ingestd_flow_media_info{media="data"}
          and on (job, instance, flow) (
            increase(ingestd_flow_grains_total{result="damaged"}[2m]) > 2
            or on (job, instance, flow) increase(ingestd_flow_grains_total{result="missed"}[2m]) > 0
            or on (job, instance, flow) increase(ingestd_flow_lost_packets_total[2m]) > 0
            or on (job, instance, flow) increase(ingestd_flow_dropped_packets_total{reason!="not_video"}[2m]) > 0)
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} has lost the ancillary data of some pictures"
      - alert: IngestdSoundLost
        expr: increase(ingestd_flow_samples_total{result="silenced"}[2m]) > 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Flow {{ $labels.flow }} has had silence in place of sound"
      - alert: IngestdSoundSlips
        expr: increase(ingestd_flow_slipped_samples_total[10m]) > 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} slips samples, because its sender is not on the host's clock"
      - alert: IngestdSoundNotPCM
        expr: ingestd_flow_alarm{code="not_pcm"} == 1
        for: 30s
        labels: {severity: info}
        annotations:
          summary: "Flow {{ $labels.flow }} carries data such as Dolby E, which is noise if played"
      - alert: IngestdDataOverflow
        expr: increase(ingestd_flow_overflowed_grains_total[2m]) > 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} has had more data for a picture than a grain holds (data_overflow)"
      - alert: IngestdDataBadChecksums
        expr: increase(ingestd_flow_anc_bad_checksums_total[2m]) > 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} passes on ANC packets with bad checksums"
      # The alarm is off in each second whose verdict is unknown.
      - alert: IngestdSenderTiming
        expr: max_over_time(ingestd_flow_alarm{code="sender_timing"}[1m]) == 1
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        for: 2m
        labels: {severity: info}
        annotations:
          summary: "The sender of flow {{ $labels.flow }} is less even than its SDP declares; ingestd status gives the figures"
      # This flow may have no source, though nobody parked it.
      - alert: IngestdConnectionNotRestored
        expr: ingestd_flow_alarm{code="connection_not_restored"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} does not have the source that it was switched to"
      - alert: IngestdFlowAlarm
        expr: ingestd_flow_alarm{code!~"no_packets|core_stalled|target_down|not_admitted|not_pcm|sender_timing|data_overflow|connection_not_restored"} == 1
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} has the alarm {{ $labels.code }}; ingestd status gives its cause"
      - alert: IngestdLegLoss
        expr: increase(ingestd_leg_lost_packets_total[2m]) > 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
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
          summary: "There is room for only {{ $value }} more video flows"
      - alert: IngestdTargetNotConnected
        expr: ingestd_replication_target_state{state="connected"} == 0
          unless on (job, instance, flow) ingestd_flow_state{state="disconnected"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Flow {{ $labels.flow }} does not reach {{ $labels.target }}"
