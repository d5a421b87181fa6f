{{- $policy := .Values.policy | default (empty .Values.teams | ternary "version: 1\n" "version: 1\ninclude: [teams/*.yaml]\n") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "outrigger.metadata" (list . "policy") | nindent 2 }}
data:
  policy.yaml: {{ kindIs "string" $policy | ternary $policy (toYaml $policy) | toJson }}
