rule_files: [../../../deploy/helm/outrigger/files/alerts.yaml]
tests:
  - name: a healthy system is quiet, and so is a breaker that a person holds open
    interval: 1m
    input_series:
      - {series: 'up{job="outrigger-collector", instance="a"}', values: 1x30}
      - {series: 'up{job="outrigger-collector", instance="b"}', values: 0x30}
      - {series: 'outrigger_store_up{store="redis"}', values: 1x30}
      - {series: outrigger_collector_connected, values: 1x30}
      - {series: outrigger_spool_records, values: 0x20 5000x10}
      - {series: outrigger_records_dropped_total, values: 7x30}
      - {series: outrigger_agent_breaker_shared, values: 1x30}
      - {series: 'outrigger_breaker_state{api="crm"}', values: 2x30}
      - {series: 'outrigger_breaker_forced{api="crm"}', values: 1x30}
      - {series: 'outrigger_breaker_open_percent_7d{api="crm"}', values: 2x30}
      - {series: 'outrigger_api_healthy{api="crm"}', values: 1x30}
      - {series: 'outrigger_backlog_age_seconds{api="crm"}', values: 60x30}
      - {series: 'outrigger_slo_burning{api="crm"}', values: 0x30}
      - {series: 'outrigger_slo_budget_left_percent{api="crm"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: each rule fires, and once however many collectors report
    interval: 1m
    input_series:
      - {series: 'up{job="outrigger-collector"}', values: 0x30}
      - {series: outrigger_collector_connected, values: 0x30}
      - {series: outrigger_spool_records, values: 0+500x30}
      - {series: outrigger_records_dropped_total, values: 0+1x30}
      - {series: outrigger_agent_breaker_shared, values: 0x30}
      - {series: 'outrigger_breaker_state{api="crm", owner="sales", instance="a"}', values: 2x30}
      - {series: 'outrigger_breaker_state{api="crm", owner="sales", instance="b"}', values: 1x30}
      - {series: 'outrigger_breaker_forced{api="crm", owner="sales", instance="a"}', values: 0x30}
      - {series: 'outrigger_breaker_open_percent_7d{api="crm", owner="sales"}', values: 3x30}
      - {series: 'outrigger_api_healthy{api="crm", owner="sales"}', values: 0x30}
      - {series: 'outrigger_backlog_age_seconds{api="crm", owner="sales"}', values: 4000x30}
      - {series: 'outrigger_slo_burning{api="crm", owner="sales"}', values: 1x30}
      - {series: 'outrigger_slo_budget_left_percent{api="crm", owner="sales"}', values: -5x30}
      - {series: 'outrigger_pods_without_agent{pod_namespace="shop"}', values: 2x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 12}]}
      - {expr: 'count(ALERTS{api="crm", owner="sales"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 6}]}
  - name: each fault of Outrigger's own fires one rule
    interval: 1m
    input_series:
      - {series: 'up{job="outrigger-collector"}', values: 1x10}
      - {series: 'outrigger_store_up{store="redis", instance="a"}', values: 0x10}
      - {series: 'outrigger_store_up{store="redis", instance="b"}', values: 1x10}
      - {series: 'outrigger_fault{event="store_down", calls_fail="false"}', values: 1x10}
      - {series: 'outrigger_fault{event="policy_rejected", calls_fail="false"}', values: 1x10}
      - {series: 'outrigger_fault{event="plugin_fault", api="crm", owner="sales", workload="shop", calls_fail="true", instance="a"}', values: 1x10}
      - {series: 'outrigger_fault{event="plugin_fault", api="crm", owner="sales", workload="shop", calls_fail="true", instance="b"}', values: 1x10}
      - {series: 'outrigger_fault{event="certificate_refused", api="crm", owner="sales", workload="shop", calls_fail="false"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="OutriggerStoreDown"}', value: 1}
          - {labels: '{alertname="OutriggerFailsCalls"}', value: 1}
          - {labels: '{alertname="OutriggerPolicyRejected"}', value: 1}
          - {labels: '{alertname="OutriggerDegraded"}', value: 1}
      - {expr: 'count(ALERTS{api="crm", owner="sales"})', eval_time: 10m, exp_samples: [{labels: "{}", value: 2}]}
