{{- $policy := .Values.policy | default "version: 1\n" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "outrigger.metadata" (list . "policy") | nindent 2 }}
data:
  policy.yaml: {{ kindIs "string" $policy | ternary $policy (toYaml $policy) | toJson }}
