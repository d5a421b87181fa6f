# The policy, as YAML here or with --set-file policy=policy.yaml. A change needs
# no restart. Without one, every host is unlisted and only observed.
policy:

# Teams' own policy files, each from a ConfigMap in this namespace that the team
# manages. One may be missing. The policy needs include: ["teams/*.yaml"].
teams: [] # such as {owner: payments, configMap: payments-policy, key: policy.yaml}

image:
  # Where outrigger-agent and outrigger-collector are. "localhost" suits the
  # archives of `make images` loaded straight onto the nodes.
  registry: localhost
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names; for this namespace only

clusterDomain: cluster.local

# Secrets that are not named here are made once, in the cluster, and never changed or deleted.
existingSecrets:
  keyring: "" # keyring
  credentials: "" # admin-token, redis-password, redis-agent-password, clickhouse-password
  collectorTLS: "" # tls.crt, tls.key, ca.crt
  injectorTLS: "" # tls.crt, tls.key, ca.crt

collector:
  replicas: 2
  url: "" # the console's public address, for links in alerts; default: the Ingress, or a port-forward
  extraArgs: [] # such as --oidc-issuer
  env: [] # flags as variables, and values for ${NAME} in the policy
  envFrom: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  scheduling: {} # nodeSelector, tolerations, affinity, priorityClassName

agent:
  startupWait: 10s # the longest that a pod waits for its policy
  spoolSize: 512MiB
  env: [] # such as OTEL_EXPORTER_OTLP_ENDPOINT
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 256Mi}

injector:
  enabled: true
  replicas: 2
  # A private GKE cluster's control plane reaches only 443 and 10250. On EKS Fargate, 10250 is taken.
  port: 10250
  # Collectors report labelled pods that have no agent. For that they may list all pods and namespaces.
  checkPods: true
  # Reached without the agent, besides the API server and cluster DNS names.
  directHosts: []
  directRanges: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, "fc00::/7"]
  # Each label of a pod's calls, with the pod's labels to take it from. The first that the pod has is used.
  podLabels:
    team: [team]
    version: [app.kubernetes.io/version, version]
  caBundle: "" # PEM; for existingSecrets.injectorTLS when the chart cannot read it
  webhookAnnotations: {} # such as cert-manager.io/inject-ca-from
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  scheduling: {}

# Agents with no application, to name in retry.via.
relay:
  enabled: false
  replicas: 1
  secrets: [] # mounted at /etc/outrigger/secrets/NAME
  scheduling: {}

redis:
  # For a Redis of your own: url and agentUrl, or a Secret with url and agent-url.
  url: ""
  agentUrl: ""
  existingSecret: ""
  caSecret: "" # a Secret with ca.crt, for rediss://
  # Otherwise the chart runs one.
  image: redis:7.2
  storage: {size: 2Gi, className: ""}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  scheduling: {}

clickhouse:
  # For a ClickHouse of your own: dsn, or a Secret with dsn.
  dsn: ""
  existingSecret: ""
  # Otherwise the chart runs one.
  image: clickhouse/clickhouse-server:26.7
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 2Gi}
    limits: {memory: 4Gi}
  scheduling: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  serviceMonitor: false # collectors, and a PodMonitor for agents; needs the Prometheus Operator
  alertRules: false # likewise
  dashboard: false # a ConfigMap for Grafana's sidecar
  labels: {}

networkPolicy:
  enabled: false
  consoleFrom: [] # NetworkPolicy peers that may reach port 7400; empty means all
