{{/* The one definition of the agent. The injector's sidecar and the relay are both made from it. */}}
{{- define "outrigger.agent" -}}
name: outrigger-agent
{{ include "outrigger.image" (list . "agent") }}
args:
  - --collector={{ include "outrigger.host" (list . "collector") }}:4317
  - --collector-ca=/var/run/outrigger/identity/ca.crt
  - --token-file=/var/run/outrigger/identity/token
  - --dir=/var/lib/outrigger
  - --trust-dir=/var/run/outrigger/trust
  - --admin=:7482
  - --startup-wait={{ .Values.agent.startupWait }}
  - --spool-size={{ .Values.agent.spoolSize }}
{{- with .Values.agent.env }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - {name: outrigger-admin, containerPort: 7482}
{{- /* No readiness probe: a collector that is down must not take the pod out of its Service. */}}
startupProbe:
  httpGet: {path: /startupz, port: 7482}
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: 7482}
  timeoutSeconds: 5
resources: {{- toYaml .Values.agent.resources | nindent 2 }}
securityContext:
  {{- include "outrigger.restricted" 7480 | nindent 2 }}
  readOnlyRootFilesystem: true
volumeMounts:
  - {name: outrigger-state, mountPath: /var/lib/outrigger}
  - {name: outrigger-trust, mountPath: /var/run/outrigger/trust}
  - {name: outrigger-identity, mountPath: /var/run/outrigger/identity, readOnly: true}
{{- end -}}

{{/* The agent's volumes. Takes the projected source that supplies the collector's ca.crt. */}}
{{- define "outrigger.agentVolumes" -}}
- {name: outrigger-state, emptyDir: {}}
- {name: outrigger-trust, emptyDir: {}}
- name: outrigger-identity
  projected:
    sources:
      - serviceAccountToken: {audience: outrigger, expirationSeconds: 3600, path: token}
      - {{ toJson . }}
{{- end -}}

{{/* What the injector reads. */}}
{{- define "outrigger.sidecar" -}}
{{- $annotation := dict "path" "ca.crt" "fieldRef" (dict "fieldPath" "metadata.annotations['outrigger.io/collector-ca']") -}}
version: 1
agent: {{- include "outrigger.agent" . | nindent 2 }}
volumes: {{- include "outrigger.agentVolumes" (dict "downwardAPI" (dict "items" (list $annotation))) | nindent 2 }}
proxy: http://127.0.0.1:7480
trustDir: /var/run/outrigger/trust
{{- /* Many clients know no ranges, so the link-local credential services are also listed singly. */}}
directHosts: {{ concat (list "localhost" "127.0.0.1" "::1" ".svc" (printf ".%s" .Values.clusterDomain) "kubernetes.default" "169.254.169.254" "169.254.170.23" "metadata.google.internal") .Values.injector.directHosts | toJson }}
directRanges: {{ toJson .Values.injector.directRanges }}
{{- with .Values.injector.podLabels }}
podLabels: {{ toJson . }}
{{- end }}
{{- end -}}
