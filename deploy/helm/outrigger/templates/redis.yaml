{{- if include "outrigger.runsRedis" . }}
{{- $this := list . "redis" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
spec:
  serviceName: {{ include "outrigger.name" . }}-redis
  selector:
    matchLabels: {{- include "outrigger.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "outrigger.selector" $this | nindent 8 }}
    spec:
      {{- include "outrigger.pod" $this | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          command: [redis-server]
          args:
            {{- $storage := "--dir /data --appendonly yes --maxmemory-policy noeviction --requirepass $(REDIS_PASSWORD)" }}
            {{- $agents := printf "--user agent on >$(REDIS_AGENT_PASSWORD) %s" (.Files.Get "files/redis-agent.acl" | trim) }}
            {{- regexSplit "\\s+" (printf "%s %s" $storage $agents) -1 | toYaml | nindent 12 }}
          env:
            {{- include "outrigger.credential" (list . "REDIS_PASSWORD" "redis-password") | nindent 12 }}
            {{- include "outrigger.credential" (list . "REDIS_AGENT_PASSWORD" "redis-agent-password") | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 2
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
          securityContext:
            {{- include "outrigger.restricted" 999 | nindent 12 }}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates: {{- include "outrigger.dataClaim" .Values.redis.storage | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "outrigger.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "outrigger.selector" $this | nindent 4 }}
  ports:
    - {name: redis, port: 6379}
{{- end }}
