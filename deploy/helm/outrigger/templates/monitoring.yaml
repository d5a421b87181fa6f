{{- define "outrigger.monitoringMetadata" -}}
{{ include "outrigger.metadata" . }}
  {{- with (first .).Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "outrigger.monitoringMetadata" (list . "collector") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "outrigger.selector" (list . "collector") | nindent 6 }}
  endpoints:
    - port: http
      relabelings: [{targetLabel: job, replacement: outrigger-collector}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "outrigger.monitoringMetadata" (list . "agent") | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  selector: {}
  podMetricsEndpoints:
    - port: outrigger-admin
      relabelings: [{targetLabel: job, replacement: outrigger-agent}]
{{- end }}
{{- if .Values.monitoring.alertRules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "outrigger.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "outrigger.monitoringMetadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  outrigger.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
