# Every value that least.yaml leaves alone, and goes on top of it.
image:
  repository: registry.example:5000/data/sessionizer
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
imagePullSecrets: [{name: registry}]
settings:
  BROKERS: ["SASL_SSL://a.kafka.example:9093", "SASL_SSL://b.kafka.example"]
  KAFKA_CA_FILE: {configMap: company-ca, key: ca.crt}
  KAFKA_CERT_FILE: {secret: kafka-client, key: tls.crt}
  KAFKA_KEY_FILE: {secret: kafka-client, key: tls.key}
  KAFKA_SASL_MECHANISM: scram-sha-512
  KAFKA_USER: {secret: kafka-login, key: user}
  KAFKA_PASSWORD_FILE: {secret: kafka-login, key: password}
  REDIS_URL: ""
  REDIS_URL_FILE: {secret: redis, key: url}
  FORMAT: protobuf
  SCHEMA_FILE: shop/click.proto
  UDFS: [empty.wasm, /modules/large.wasm]
query: SELECT user_id, count(*) AS events FROM clicks GROUP BY user_id, SESSION('30m')
files:
  shop/click.proto: |
    syntax = "proto3";
    message Click { string user_id = 1; }
binaryFiles:
  empty.wasm: |
    AGFzbQEA
    AAA=
replicas: 3
generation: 999
clusterName: west
resources:
  limits: {cpu: 2, memory: 4294967296}
port: 9000
startupProbe: {failureThreshold: 300}
livenessProbe: {initialDelaySeconds: 1}
readinessProbe: {periodSeconds: 2}
minReadySeconds: 0
terminationGracePeriodSeconds: 60
podDisruptionBudget: {maxUnavailable: 25%}
serviceAccount:
  name: pipelines
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/sessionizer"}
podSecurityContext: {runAsUser: 1000680000, runAsGroup: null, fsGroup: null}
nodeSelector: {kubernetes.io/arch: arm64}
tolerations: [{key: streams, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [streams]}]}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
priorityClassName: streams
commonLabels: {team: data, cost: "1234"}
podLabels: {tier: "true", app.kubernetes.io/name: another}
podAnnotations: {note: "{{ .Release.Name }}"}
extraEnv: [{name: SESSIONIZER_KAFKA_RACK, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
extraEnvFrom: [{configMapRef: {name: proxy}}]
extraVolumes: [{name: modules, persistentVolumeClaim: {claimName: modules}}]
extraVolumeMounts: [{name: modules, mountPath: /modules}]
command: {args: [state, --json]}
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
  interval: 30s
  relabelings: [{action: replace, targetLabel: cluster, replacement: west}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: go_gc.*}]
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  alertLabels: {team: data}
  disabledAlerts: [SessionizerRebalancing]
  runbookUrl: https://wiki.example/runbook
dashboard:
  enabled: true
  namespace: monitoring
  annotations: {grafana_folder: Streams}
keda:
  enabled: true
  minReplicas: 1
  maxReplicas: 12
  lagPerReplica: 2000000
  triggerMetadata: {version: 3.6.0}
