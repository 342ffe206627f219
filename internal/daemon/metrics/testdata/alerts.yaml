rule_files: [../../../../deploy/prometheus/alerts.yaml]
evaluation_interval: 15s
tests:
  # Every fault of sound and data, on flows that are on air and on flows that were then parked; and the faults of routing.
  - interval: 15s
    input_series:
      - {series: 'ingestd_flow_samples_total{flow="mic",result="silenced"}', values: 0 0 48+0x18}
      - {series: 'ingestd_flow_slipped_samples_total{flow="mic"}', values: 0 0 1+0x18}
      - {series: 'ingestd_leg_lost_packets_total{flow="mic",leg="1"}', values: 0 0 1}
      - {series: 'ingestd_replication_target_state{flow="mic",state="connected"}', values: 0+0x20}
      - {series: 'ingestd_flow_alarm{flow="mic",code="connection_not_restored"}', values: 1+0x20}
      - {series: 'ingestd_flow_media_info{flow="anc",media="data"}', values: 1+0x20}
      - {series: 'ingestd_flow_grains_total{flow="anc",result="damaged"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_lost_packets_total{flow="anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_overflowed_grains_total{flow="anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_anc_bad_checksums_total{flow="anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_samples_total{flow="parked-mic",result="silenced"}', values: 0 0 48+0x18}
      - {series: 'ingestd_flow_slipped_samples_total{flow="parked-mic"}', values: 0 0 1+0x18}
      - {series: 'ingestd_leg_lost_packets_total{flow="parked-mic",leg="1"}', values: 0 0 1}
      - {series: 'ingestd_replication_target_state{flow="parked-mic",state="connected"}', values: 0+0x20}
      - {series: 'ingestd_flow_media_info{flow="parked-anc",media="data"}', values: 1+0x20}
      - {series: 'ingestd_flow_grains_total{flow="parked-anc",result="damaged"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_lost_packets_total{flow="parked-anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_overflowed_grains_total{flow="parked-anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_anc_bad_checksums_total{flow="parked-anc"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_state{flow="parked-mic",state="disconnected"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_state{flow="parked-anc",state="disconnected"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_alarm{flow="mic",code="not_pcm"}', values: 1+0x20}
      - {series: 'ingestd_flow_alarm{flow="anc",code="data_overflow"}', values: 1+0x20}
      - {series: 'ingestd_nmos_activations_total{result="failed"}', values: 0 0 1+0x18}
      - {series: 'ingestd_alarm{code="nmos_not_started"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="state_unusable"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="nmos_unregistered"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="state_not_stored"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="IngestdSoundLost",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdSoundSlips",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdSoundNotPCM",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdLegLoss",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdTargetNotConnected",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdConnectionNotRestored",flow="mic"}', value: 1}
          - {labels: '{alertname="IngestdDataLost",flow="anc"}', value: 1}
          - {labels: '{alertname="IngestdDataOverflow",flow="anc"}', value: 1}
          - {labels: '{alertname="IngestdDataBadChecksums",flow="anc"}', value: 1}
          - {labels: '{alertname="IngestdNotRoutable"}', value: 2}
          - {labels: '{alertname="IngestdNotRegistered"}', value: 1}
          - {labels: '{alertname="IngestdConnectionsNotStored"}', value: 1}
          - {labels: '{alertname="IngestdActivationFailed"}', value: 1}
  # A sender's first grain of data is always flagged, which is no loss.
  - interval: 15s
    input_series:
      - {series: 'ingestd_flow_media_info{flow="connected",media="data"}', values: 1+0x8}
      - {series: 'ingestd_flow_grains_total{flow="connected",result="damaged"}', values: 0 0 1+0x6}
      - {series: 'ingestd_flow_lost_packets_total{flow="connected"}', values: 0+0x8}
      - {series: 'ingestd_flow_dropped_packets_total{flow="connected",reason="not_video"}', values: 0+3x8}
      - {series: 'ingestd_flow_media_info{flow="gap",media="data"}', values: 1+0x8}
      - {series: 'ingestd_flow_grains_total{flow="gap",result="missed"}', values: 0 0 1+0x6}
      - {series: 'ingestd_flow_media_info{flow="malformed",media="data"}', values: 1+0x8}
      - {series: 'ingestd_flow_grains_total{flow="malformed",result="damaged"}', values: 0 0 1+0x6}
      - {series: 'ingestd_flow_dropped_packets_total{flow="malformed",reason="malformed"}', values: 0 0 1+0x6}
      - {series: 'ingestd_flow_media_info{flow="unexplained",media="data"}', values: 1+0x8}
      - {series: 'ingestd_flow_grains_total{flow="unexplained",result="damaged"}', values: 0+1x8}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="IngestdDataLost",flow="gap"}', value: 1}
          - {labels: '{alertname="IngestdDataLost",flow="malformed"}', value: 1}
          - {labels: '{alertname="IngestdDataLost",flow="unexplained"}', value: 1}
  # A sender stays out of shape through seconds with no verdict. One bad second is no alert.
  - interval: 15s
    input_series:
      - {series: 'ingestd_flow_alarm{flow="bursty",code="sender_timing"}', values: 1 1 stale 1 1 1 stale 1 1 1 1}
      - {series: 'ingestd_flow_alarm{flow="once",code="sender_timing"}', values: 1 stale}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 2m30s
        exp_samples:
          - {labels: '{alertname="IngestdSenderTiming",flow="bursty"}', value: 1}
