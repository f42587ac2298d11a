{{/*
A pod's spec. Takes the root, and whether it is a replica, or else the pod of command.yaml. That one
has its query in a variable, so that it can check a query that is not installed yet.
*/}}
{{- define "sessionizer.pod" -}}
{{- $ := first . }}
{{- $replica := last . }}
{{- $values := $.Values }}
{{- $selector := include "sessionizer.selector" $ | fromYaml }}
{{- $paths := keys $values.files $values.binaryFiles | sortAlpha }}
{{- $mounted := include "sessionizer.mountedSources" $ | trim }}
{{- $tables := include "sessionizer.tableSources" $ | trim }}
{{- $mountsQuery := and $replica $values.query -}}
serviceAccountName: {{ include "sessionizer.serviceAccountName" $ | quote }}
automountServiceAccountToken: false
{{- /* A Service whose name starts with sessionizer would add variables that look like settings. */}}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- if not $replica }}
restartPolicy: Never
{{- else }}
{{- if not $values.affinity }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
{{- end }}
{{- with $values.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $selector)) | toYaml | indent 4 | trim }}
  {{- end }}
{{- end }}
{{- end }}
containers:
  - name: sessionizer
    image: "{{ $values.image.repository }}{{ with $values.image.tag }}:{{ . }}{{ end }}{{ with $values.image.digest }}@{{ . }}{{ end }}"
    imagePullPolicy: {{ $values.image.pullPolicy }}
    {{- if $replica }}
    args: [run]
    ports: [{name: http, containerPort: {{ int $values.port }}}]
    {{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
    {{ $probe }}: {{- merge (dict "httpGet" (dict "path" $path "port" "http")) (get $values $probe) | toYaml | nindent 6 }}
    {{- end }}
    {{- else }}
    args:
      {{- range $values.command.args }}
      - {{ include "sessionizer.literal" . }}
      {{- end }}
    {{- end }}
    {{- if $tables }}
    workingDir: /etc/sessionizer/tables
    {{- end }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext: {{- toYaml $values.securityContext | nindent 6 }}
    resources: {{- toYaml $values.resources | nindent 6 }}
    env:
      {{- include "sessionizer.env" $ | nindent 6 }}
      {{- if $mountsQuery }}
      - name: SESSIONIZER_QUERY_FILE
        value: /etc/sessionizer/query/query.sql
      {{- else if $values.query }}
      - name: SESSIONIZER_QUERY
        value: {{ include "sessionizer.literal" $values.query }}
      {{- end }}
      {{- with $values.extraEnv }}{{ toYaml . | nindent 6 }}{{ end }}
    {{- with $values.extraEnvFrom }}
    envFrom: {{- toYaml . | nindent 6 }}
    {{- end }}
{{- if or $mountsQuery $paths $mounted $tables $values.dataVolume $values.extraVolumes $values.extraVolumeMounts }}
    {{- /* With a subPath, the service would never see a rotated secret or a changed table. */}}
    volumeMounts:
      {{- range $name, $needed := dict "query" $mountsQuery "files" $paths "mounted" $mounted "tables" $tables }}
      {{- if $needed }}
      - {name: sessionizer-{{ $name }}, mountPath: /etc/sessionizer/{{ $name }}, readOnly: true}
      {{- end }}
      {{- end }}
      {{- if $values.dataVolume }}
      - {name: sessionizer-data, mountPath: /data, readOnly: true}
      {{- end }}
      {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 6 }}{{ end }}
volumes:
  {{- if $mountsQuery }}
  - name: sessionizer-query
    configMap:
      name: {{ include "sessionizer.queryName" $ }}
  {{- end }}
  {{- with $paths }}
  - name: sessionizer-files
    configMap:
      name: {{ include "sessionizer.filesName" $ }}
      items:
        {{- range . }}
        - {key: {{ include "sessionizer.fileKey" . | quote }}, path: {{ quote . }}}
        {{- end }}
  {{- end }}
  {{- range $name, $sources := dict "mounted" $mounted "tables" $tables }}
  {{- with $sources }}
  - name: sessionizer-{{ $name }}
    projected:
      defaultMode: 292 # 0444: the container has one process, whichever user a platform gives it
      sources: {{- nindent 8 . }}
  {{- end }}
  {{- end }}
  {{- with $values.dataVolume }}
  - name: sessionizer-data
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- end }}
