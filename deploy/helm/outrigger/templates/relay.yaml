{{- if .Values.relay.enabled }}
{{- $this := list . "relay" }}
{{- $agent := include "outrigger.agent" . | fromYaml }}
{{- $_ := set $agent "args" (append $agent.args "--ephemeral") }}
{{- $_ := set $agent "readinessProbe" (dict "httpGet" (dict "path" "/readyz" "port" 7482)) }}
{{- range $i, $secret := .Values.relay.secrets }}
{{- $_ := set $agent "volumeMounts" (append $agent.volumeMounts (dict "name" (printf "secret-%d" $i) "mountPath" (printf "/etc/outrigger/secrets/%s" $secret) "readOnly" true)) }}
{{- end }}
{{- $ca := dict "name" (include "outrigger.secret" (list . "collectorTLS")) "items" (list (dict "key" "ca.crt" "path" "ca.crt")) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.relay.replicas }}
  selector:
    matchLabels: {{- include "outrigger.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "outrigger.selector" $this | nindent 8 }}
    spec:
      {{- include "outrigger.pod" $this | nindent 6 }}
      serviceAccountName: {{ include "outrigger.name" . }}-relay
      containers: {{- list $agent | toYaml | nindent 8 }}
      volumes:
        {{- include "outrigger.agentVolumes" (dict "secret" $ca) | nindent 8 }}
        {{- range $i, $secret := .Values.relay.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
{{- end }}
