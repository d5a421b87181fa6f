# Prometheus rules. They expect the jobs outrigger-collector and outrigger-agent.
# A rule about an API carries its owner, for routing.
# Every collector reports the whole fleet's gauges, so those take max and not sum.
groups:
  - name: outrigger
    rules:
      - alert: OutriggerCollectorDown
        expr: absent(up{job="outrigger-collector"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Outrigger collector is up
          description: Calls still flow, and agents keep their records, but nothing is retried and no alert is sent.
      - alert: OutriggerStoreDown
        expr: min by (store) (outrigger_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.store }} is down, or out of memory"
          description: Calls still flow, and agents keep their records, but retries wait.
      - alert: OutriggerFailsCalls
        expr: max by (event, api, owner, workload) (outrigger_fault{calls_fail="true"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Outrigger fails calls from {{ $labels.workload }} to {{ $labels.api }} ({{ $labels.event }})"
          description: The API is not to blame. `outrigger status` gives the cause and the remedy.
      - alert: OutriggerKeyMissing
        expr: max(outrigger_fault{event="key_missing"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Waiting calls are sealed with a key that the key ring lacks
          description: They wait until retry.max_age. `outrigger status` names the key; put it back in the ring.
      - alert: OutriggerPolicyRejected
        expr: max by (workload) (outrigger_fault{event="policy_rejected"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The latest policy is not in force
          description: The last good one is. `outrigger status` says what was refused.
      - alert: OutriggerDegraded
        expr: max by (event, api, owner, workload) (outrigger_fault{calls_fail="false", event!~"policy_rejected|store_down|key_missing"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agents of {{ $labels.workload }} report {{ $labels.event }} {{ $labels.api }}"
          description: Calls flow, with less protection than the policy asks for. `outrigger status` gives the cause and the remedy.
      - alert: OutriggerAgentDisconnected
        expr: outrigger_collector_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Agent {{ $labels.instance }} cannot reach a collector"
          description: It sends no retries and takes no new policy. Its log gives the cause.
      - alert: OutriggerSpoolNotDraining
        expr: min_over_time(outrigger_spool_records[15m]) > 1000
        labels: {severity: warning}
        annotations:
          summary: "Records are piling up on agent {{ $labels.instance }}"
          description: The collector or ClickHouse is down or too slow. A full spool drops ordinary records.
      - alert: OutriggerRecordsDropped
        expr: increase(outrigger_records_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Agent {{ $labels.instance }} is dropping records ({{ $labels.reason }})"
          description: Those calls are missing from the history.
      - alert: OutriggerBreakersNotShared
        expr: outrigger_agent_breaker_shared == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Agent {{ $labels.instance }} cannot reach Redis"
          description: It runs its breakers alone, and does not see overrides.
      - alert: OutriggerPodsWithoutAgent
        expr: max by (pod_namespace) (outrigger_pods_without_agent) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Labelled pods in {{ $labels.pod_namespace }} have no agent"
          description: Their calls are neither recorded nor retried. The collector's log names each pod, and the cause.
  - name: outrigger-apis
    rules:
      - alert: OutriggerBreakerOpen
        expr: max by (api, owner) (outrigger_breaker_state unless outrigger_breaker_forced == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.api }} has been open for 5 minutes"
          description: The API is failing its calls, and its retries wait.
      - alert: OutriggerOpenTimeBreach
        expr: max by (api, owner) (outrigger_breaker_open_percent_7d) > 2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.api }} was open for {{ printf "%.1f" $value }}% of the last 7 days'
          description: Take it up with the vendor, or review the API's thresholds.
      - alert: OutriggerAPIUnhealthy
        expr: min by (api, owner) (outrigger_api_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.api }} is failing its health checks"
          description: Its retries are held until it passes them.
      - alert: OutriggerBacklogOld
        expr: max by (api, owner) (outrigger_backlog_age_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A call to {{ $labels.api }} has waited {{ humanizeDuration $value }} for delivery"
          description: The console says what it waits for. It is given up at retry.max_age.
      - alert: OutriggerBudgetBurning
        expr: max by (api, owner) (outrigger_slo_burning) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.api }} is spending its availability budget too fast"
          description: "`outrigger incidents --api {{ $labels.api }}` lists its outages."
      - alert: OutriggerBudgetSpent
        expr: min by (api, owner) (outrigger_slo_budget_left_percent) < 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.api }} has missed its availability objective"
          description: Take `outrigger report` and `outrigger incidents` to the vendor.
