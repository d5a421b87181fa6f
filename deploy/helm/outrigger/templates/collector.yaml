{{- $this := list . "collector" }}
{{- $name := include "outrigger.name" . }}
{{- $url := .Values.collector.url }}
{{- if and (not $url) .Values.ingress.enabled }}
{{- $url = printf "%s://%s" (ternary "http" "https" (empty .Values.ingress.tlsSecret)) .Values.ingress.host }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.collector.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "outrigger.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "outrigger.selector" $this | nindent 8 }}
      annotations:
        checksum/stores: {{ list .Values.redis.url .Values.redis.agentUrl .Values.clickhouse.dsn | toJson | sha256sum | trunc 8 | quote }}
    spec:
      {{- include "outrigger.pod" $this | nindent 6 }}
      serviceAccountName: {{ $name }}-collector
      containers:
        - name: collector
          {{- include "outrigger.image" $this | nindent 10 }}
          args:
            - --http=:7400
            - --grpc=:4317
            - --policy=/etc/outrigger/policy/policy.yaml
            - --keyring=/etc/outrigger/keyring/keyring
            - --tls-cert=/etc/outrigger/tls/tls.crt
            - --tls-key=/etc/outrigger/tls/tls.key
            - --kubernetes
            {{- if and .Values.injector.enabled .Values.injector.checkPods }}
            - --kubernetes-check-pods
            - --kubernetes-skip-namespaces=kube-system,{{ .Release.Namespace }}
            {{- end }}
            - --admin-name=admin
            {{- if .Values.redis.caSecret }}
            - --redis-ca=/etc/outrigger/redis/ca.crt
            {{- end }}
            - {{ $url | default "http://127.0.0.1:7400" | printf "--url=%s" | quote }}
            {{- range .Values.collector.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "outrigger.credential" (list . "OUTRIGGER_ADMIN_TOKEN" "admin-token") | nindent 12 }}
            {{- if include "outrigger.runsRedis" . }}
            {{- include "outrigger.credential" (list . "REDIS_PASSWORD" "redis-password") | nindent 12 }}
            {{- include "outrigger.credential" (list . "REDIS_AGENT_PASSWORD" "redis-agent-password") | nindent 12 }}
            - name: OUTRIGGER_REDIS
              value: redis://default:$(REDIS_PASSWORD)@{{ include "outrigger.host" (list . "redis") }}:6379
            - name: OUTRIGGER_AGENT_REDIS
              value: redis://agent:$(REDIS_AGENT_PASSWORD)@{{ include "outrigger.host" (list . "redis") }}:6379
            {{- else }}
            {{- $secret := .Values.redis.existingSecret | default (printf "%s-stores" $name) | quote }}
            - name: OUTRIGGER_REDIS
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: url}
            - name: OUTRIGGER_AGENT_REDIS
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: agent-url}
            {{- end }}
            {{- if include "outrigger.runsClickHouse" . }}
            {{- include "outrigger.credential" (list . "CLICKHOUSE_PASSWORD" "clickhouse-password") | nindent 12 }}
            - name: OUTRIGGER_CLICKHOUSE
              value: clickhouse://outrigger:$(CLICKHOUSE_PASSWORD)@{{ include "outrigger.host" (list . "clickhouse") }}:9000/outrigger
            {{- else }}
            - name: OUTRIGGER_CLICKHOUSE
              valueFrom:
                secretKeyRef: {name: {{ .Values.clickhouse.existingSecret | default (printf "%s-stores" $name) | quote }}, key: dsn}
            {{- end }}
            {{- with .Values.collector.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.collector.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 7400}
            - {name: grpc, containerPort: 4317}
          {{- /* Once started, a collector stays in its Service: agents and the console need it while ClickHouse is down. */}}
          startupProbe:
            httpGet: {path: /readyz, port: 7400}
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: 7400}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: 7400}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.collector.resources | nindent 12 }}
          securityContext:
            {{- include "outrigger.restricted" 7400 | nindent 12 }}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: policy, mountPath: /etc/outrigger/policy, readOnly: true}
            - {name: keyring, mountPath: /etc/outrigger/keyring, readOnly: true}
            - {name: tls, mountPath: /etc/outrigger/tls, readOnly: true}
            {{- if .Values.redis.caSecret }}
            - {name: redis-ca, mountPath: /etc/outrigger/redis, readOnly: true}
            {{- end }}
      volumes:
        - name: policy
          {{- with .Values.teams }}
          projected:
            sources:
              - configMap: {name: {{ $name }}-policy}
              {{- range . }}
              - configMap:
                  name: {{ quote .configMap }}
                  optional: true
                  items: [{key: {{ .key | default "policy.yaml" | quote }}, path: {{ printf "teams/%s.yaml" .owner | quote }}}]
              {{- end }}
          {{- else }}
          configMap: {name: {{ $name }}-policy}
          {{- end }}
        - name: keyring
          secret: {secretName: {{ include "outrigger.secret" (list . "keyring") | quote }}}
        - name: tls
          secret: {secretName: {{ include "outrigger.secret" (list . "collectorTLS") | quote }}}
        {{- with .Values.redis.caSecret }}
        - name: redis-ca
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "outrigger.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: 7400}
    - {name: grpc, port: 4317}
---
{{ include "outrigger.disruptionBudget" $this }}
