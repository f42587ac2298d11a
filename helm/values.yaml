# docs/deploying.md#values explains these values, and values.schema.json refuses any other value.

# No image is published: build the Dockerfile, and push it to your registry.
image:
  repository: ""
  tag: ""
  digest: "" # A digest such as sha256:... can replace the tag or go with it.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The service's settings, named as in docs/settings.md, without SESSIONIZER_. These five are required:
#   GROUP: visits
#   BROKERS: [kafka-0.kafka.svc:9092, kafka-1.kafka.svc:9092]
#   INPUT_TOPICS: [clicks]
#   OUTPUT_TOPIC: sessions
#   REDIS_URL: redis://redis.redis.svc:6379      # or REDIS_URL_FILE
# A setting that ends in _FILE takes a key of an existing Secret or ConfigMap, which the chart
# mounts as a file. It also takes a name from `files`, or an absolute path:
#   KAFKA_PASSWORD_FILE: {secret: kafka-login, key: password}
#   KAFKA_CA_FILE: {configMap: company-ca, key: ca.crt}
#   SCHEMA_FILE: click.avsc
settings: {}

# The SQL query, which replaces the settings KEY and GAP. Changing it restarts the pods in turn.
query: ""

# Schemas and small WebAssembly modules, by relative path. Changing a file restarts the pods in turn.
files: {} # text
binaryFiles: {} # base64

# Small tables, by the file name that the query joins. Each is text, or a key of an existing ConfigMap
# or Secret. Changing a table restarts no pod: the service reads it again.
#   plans.csv: {configMap: plans, key: plans.csv}
tables: {}

# The source of a volume for large tables and a GeoIP file. It is mounted at /data.
#   persistentVolumeClaim: {claimName: reference-data}
dataVolume: {}

replicas: 2 # If KEDA is enabled, it sets the number instead.

# Raise this to replace all pods at once, and not one at a time. A change of the key, the window,
# the aggregates or the topics needs that, since old and new replicas cannot share a group.
generation: 1

# Set this to run no pods, even under KEDA. The state is kept.
stopped: false

# This name becomes part of each replica's INSTANCE_ID. Set it if releases in several clusters have
# the same name and namespace, and share a GROUP.
clusterName: ""

# The service keeps within the memory limit, and the memory request defaults to that limit.
resources:
  requests:
    cpu: 500m
  limits:
    memory: 1Gi

port: 8080 # This port serves the status page, the metrics and the probes.

# The startup and liveness probes ask /healthz, which does not depend on Kafka, Redis or a restore.
# The readiness probe asks /readyz, which waits for a restore however long it takes, and so paces a
# rolling update.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
minReadySeconds: 10
terminationGracePeriodSeconds: 30 # A stop takes up to 15 s to commit, and 3 s to leave the group.

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceAccount:
  create: true
  name: "" # If empty, the account is named after the release, or is the namespace's default if create is false.
  annotations: {} # For aws-msk-iam, set eks.amazonaws.com/role-arn here.

# These security contexts meet the restricted Pod Security level.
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
affinity: {} # If this is empty, replicas prefer different nodes.
topologySpreadConstraints: [] # A constraint with no labelSelector selects the replicas.
priorityClassName: ""

fullnameOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# `helm test` runs this command, in a pod with the service's settings.
command:
  args: [check, --connect]

# The ServiceMonitor and the PrometheusRule need the Prometheus operator. Give them the labels that
# your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {} # These labels are added to each alert, for routing.
  disabledAlerts: []
  runbookUrl: "" # Set this to the URL of your own copy of docs/troubleshooting.md.

# The dashboard is a ConfigMap for Grafana's sidecar. It shows every release, so enable it in only one.
dashboard:
  enabled: false
  namespace: "" # The default is the release's namespace.
  labels: {grafana_dashboard: "1"}
  annotations: {}

# KEDA scales the replicas on the group's lag in Kafka.
keda:
  enabled: false
  minReplicas: 2 # This many replicas must have enough memory for all of the state.
  maxReplicas: 6
  lagPerReplica: 100000 # The lag is counted in records.
  # Scaling moves state, so it adds or removes one pod at a time.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
  authenticationRef: {} # {name, kind} replaces the TriggerAuthentication that the chart makes from the settings.
  triggerMetadata: {} # These entries override the metadata of the Kafka trigger.
