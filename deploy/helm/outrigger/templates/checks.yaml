{{- /* What values.schema.json cannot say, or could say only by quoting a password. */}}
{{- with .Values.redis }}
  {{- if and .url .existingSecret }}{{ fail "set redis.url or redis.existingSecret, not both" }}{{ end }}
  {{- if ne (empty .url) (empty .agentUrl) }}{{ fail "redis.url and redis.agentUrl go together: agents need a login of their own, which reaches only breaker keys" }}{{ end }}
  {{- range compact (list .url .agentUrl) }}
    {{- if not (regexMatch "^rediss?(\\+sentinel|\\+cluster)?://." .) }}{{ fail "redis.url and redis.agentUrl start with redis:// or rediss://, with +sentinel or +cluster before the colon where that applies" }}{{ end }}
  {{- end }}
{{- end }}
{{- with .Values.clickhouse }}
  {{- if and .dsn .existingSecret }}{{ fail "set clickhouse.dsn or clickhouse.existingSecret, not both" }}{{ end }}
  {{- if and .dsn (not (regexMatch "^(clickhouse|tcp|https?)://." .dsn)) }}{{ fail "clickhouse.dsn looks like clickhouse://USER:PASSWORD@HOST:9000/DATABASE" }}{{ end }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}{{ fail "ingress.enabled needs ingress.host" }}{{ end }}
{{- if kindIs "string" .Values.policy }}
  {{- with (fromYaml .Values.policy).Error }}{{ fail (printf "policy is not a YAML document (to read a file, use --set-file): %s" .) }}{{ end }}
{{- end }}
{{- $owners := list }}
{{- range .Values.teams }}
  {{- if has .owner $owners }}{{ fail (printf "teams has the owner %s twice; an owner has one file" .owner) }}{{ end }}
  {{- $owners = append $owners .owner }}
{{- end }}
{{- if and .Values.teams .Values.policy }}
  {{- $policy := .Values.policy }}
  {{- if kindIs "string" $policy }}{{ $policy = fromYaml $policy }}{{ end }}
  {{- if not $policy.include }}{{ fail "teams needs the policy to have include: [teams/*.yaml]" }}{{ end }}
{{- end }}
