# Flow "good" is sound. Flow "bad" had one damaged picture between two scrapes, and later stopped.
rule_files: [../../../../deploy/prometheus/alerts.yaml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - {series: 'ingestd_flow_grains_total{flow="good",result="complete"}', values: 0+750x20}
      - {series: 'ingestd_flow_grains_total{flow="good",result="damaged"}', values: 3+0x20}
      - {series: 'ingestd_flow_state{flow="good",state="receiving"}', values: 1+0x20}
      - {series: 'ingestd_flow_state{flow="good",state="lost"}', values: 0+0x20}
      - {series: 'ingestd_flow_grains_total{flow="bad",result="damaged"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_state{flow="bad",state="receiving"}', values: 1+0x12 0+0x7}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{alertname="IngestdPicturesLost",flow="bad"}', value: 1}]
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="IngestdFlowNotReceiving",flow="bad"}', value: 1}]
  # Flow "parked" lost a picture as it was disconnected, flow "out" was not admitted, and a reload was rejected.
  - interval: 15s
    input_series:
      - {series: 'ingestd_flow_grains_total{flow="parked",result="damaged"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_state{flow="parked",state="receiving"}', values: 1 1 0+0x18}
      - {series: 'ingestd_flow_state{flow="parked",state="disconnected"}', values: 0 0 1+0x18}
      - {series: 'ingestd_flow_alarm{flow="out",code="not_admitted"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="reload_rejected"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="change_unfinished"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 90s
        exp_samples:
          - {labels: '{alertname="IngestdFlowNotAdmitted",flow="out"}', value: 1}
          - {labels: '{alertname="IngestdReloadRejected"}', value: 1}
          - {labels: '{alertname="IngestdHostAlarm"}', value: 1}
  # Each of PTP's alarms has a rule of its own, and so has a change of grandmaster.
  - interval: 15s
    input_series:
      - {series: 'ingestd_alarm{code="ptp_lost"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="ptp_offset"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="ptp_split"}', values: 1+0x20}
      - {series: 'ingestd_alarm{code="ptp_relay_down"}', values: 1+0x20}
      - {series: 'ingestd_ptp_grandmaster_changes_total{port="red"}', values: 0 0 1+0x18}
      - {series: 'ingestd_ptp_grandmaster_changes_total{port="blue"}', values: 2+0x20}
    promql_expr_test:
      - expr: count by (alertname, port) (ALERTS{alertstate="firing"})
        eval_time: 90s
        exp_samples:
          - {labels: '{alertname="IngestdPTPLost"}', value: 1}
          - {labels: '{alertname="IngestdPTPOffset"}', value: 1}
          - {labels: '{alertname="IngestdPTPSplit"}', value: 1}
          - {labels: '{alertname="IngestdPTPRelayDown"}', value: 1}
          - {labels: '{alertname="IngestdGrandmasterChanged",port="red"}', value: 1}
