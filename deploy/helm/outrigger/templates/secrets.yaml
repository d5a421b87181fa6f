{{- /* These outlive an uninstall, as the stores' volumes and the agents in running pods do. */}}
{{- if not .Values.existingSecrets.keyring }}
{{- $stored := include "outrigger.storedData" (list . "keyring") | fromYaml }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "outrigger.metadata" (list . "keyring") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  keyring: {{ $stored.keyring | default (printf "v1:%s:%s\n" (randAlphaNum 8 | lower) (randBytes 32) | b64enc) | quote }}
{{- end }}
{{- if not .Values.existingSecrets.credentials }}
{{- $stored := include "outrigger.storedData" (list . "credentials") | fromYaml }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "outrigger.metadata" (list . "credentials") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range list "admin-token" "redis-password" "redis-agent-password" "clickhouse-password" }}
  {{ . }}: {{ get $stored . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- if not .Values.existingSecrets.collectorTLS }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "outrigger.metadata" (list . "collector-tls") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data: {{- include "outrigger.tlsData" (list . "collector") | nindent 2 }}
{{- end }}
{{- if or .Values.redis.url .Values.clickhouse.dsn }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "outrigger.metadata" (list . "stores") | nindent 2 }}
data:
  url: {{ b64enc .Values.redis.url | quote }}
  agent-url: {{ b64enc .Values.redis.agentUrl | quote }}
  dsn: {{ b64enc .Values.clickhouse.dsn | quote }}
{{- end }}
