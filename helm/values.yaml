# docs/deploying.md explains these, and values.schema.json refuses any other.

# No image is published: build the Dockerfile, and push it to your registry.
image:
  repository: ""
  tag: ""
  digest: "" # sha256:..., in place of the tag or beside it
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The service's settings, named as in docs/settings.md, without SESSIONIZER_. These five are required:
#   GROUP: visits
#   BROKERS: [kafka-0.kafka.svc:9092, kafka-1.kafka.svc:9092]
#   INPUT_TOPICS: [clicks]
#   OUTPUT_TOPIC: sessions
#   REDIS_URL: redis://redis.redis.svc:6379      # or REDIS_URL_FILE
# A setting that ends in _FILE takes a key of an existing Secret or ConfigMap, which is mounted for
# it, or a name from `files`, or an absolute path:
#   KAFKA_PASSWORD_FILE: {secret: kafka-login, key: password}
#   KAFKA_CA_FILE: {configMap: company-ca, key: ca.crt}
#   SCHEMA_FILE: click.avsc
settings: {}

# The SQL, in place of the settings KEY and GAP. A change rolls the pods.
query: ""

# Schemas and small WebAssembly modules, by relative path. A change rolls the pods.
files: {} # text
binaryFiles: {} # base64

replicas: 2 # KEDA decides instead, if it is enabled

# Raise this to replace all pods at once, and not one at a time. A change of the key, the window,
# the aggregates or the topics needs that, since old and new replicas cannot share a group.
generation: 1

# No pods, also under KEDA. The state stays.
stopped: false

# Goes into each replica's INSTANCE_ID. Set it where releases with one name and namespace, in
# several clusters, share a GROUP.
clusterName: ""

# The service keeps within the memory limit, and Kubernetes requests as much.
resources:
  requests:
    cpu: 500m
  limits:
    memory: 1Gi

port: 8080 # the status page, metrics and probes

# The first two ask /healthz, which depends on neither Kafka, Redis nor a restore. The third asks
# /readyz, which waits for a restore however long it takes, and so paces a rolling update.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
minReadySeconds: 10
terminationGracePeriodSeconds: 30 # a stop takes up to 15 s to commit, and 3 s to leave the group

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceAccount:
  create: true
  name: "" # that of the release, or with create: false the namespace's default
  annotations: {} # such as eks.amazonaws.com/role-arn, for aws-msk-iam

# These meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

nodeSelector: {}
tolerations: []
affinity: {} # if empty, replicas prefer different nodes
topologySpreadConstraints: [] # one with no labelSelector gets the replicas'
priorityClassName: ""

fullnameOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# What `helm test` runs, in a pod with the service's settings.
command:
  args: [check, --connect]

# These two need the Prometheus operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {} # added to each alert, for routing
  disabledAlerts: []
  runbookUrl: "" # where your copy of docs/troubleshooting.md is served

# A ConfigMap for Grafana's sidecar. The dashboard shows every release, so enable it in one.
dashboard:
  enabled: false
  namespace: "" # the release's
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Scales on the group's lag in Kafka.
keda:
  enabled: false
  minReplicas: 2 # these must have the memory for all of the state
  maxReplicas: 6
  lagPerReplica: 100000 # in records
  # Each change moves state, so it is made one pod at a time.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
  authenticationRef: {} # {name, kind}, in place of the TriggerAuthentication made from the settings
  triggerMetadata: {} # laid over the Kafka trigger's
