{{/*
The settings that are set, as JSON. Each is text, or else a reference: {secret or configMap, key}.
Helm reads every number as a float, and YAML reads `off` as false.
*/}}
{{- define "sessionizer.settings" -}}
{{- $settings := dict }}
{{- range $name, $value := .Values.settings }}
  {{- if kindIs "slice" $value }}
    {{- $value = join "," $value }}
  {{- else if kindIs "float64" $value }}
    {{- $value = int64 $value | toString }}
  {{- else if and (kindIs "bool" $value) (has $name (list "MEMORY_LIMIT" "EARLY_INTERVAL")) }}
    {{- $value = "off" }}
  {{- else if and $value (eq $name "KAFKA_SASL_MECHANISM") }}
    {{- $value = lower $value | replace "_" "-" }}
  {{- else if not (or (kindIs "map" $value) (kindIs "invalid" $value)) }}
    {{- $value = toString $value }}
  {{- end }}
  {{- if $value }}{{ $_ := set $settings $name $value }}{{ end }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{/* Takes the root, a setting's name and a path, and gives the path in the container. */}}
{{- define "sessionizer.path" -}}
{{- $values := (first .).Values }}
{{- $path := trim (last .) }}
{{- if isAbs $path }}
  {{- $path }}
{{- else if or (hasKey $values.files $path) (hasKey $values.binaryFiles $path) }}
  {{- print "/etc/sessionizer/files/" $path }}
{{- else }}
  {{- fail (printf "settings.%s names %q, which is in neither files nor binaryFiles. A file in the image, in dataVolume or in extraVolumes needs an absolute path." (index . 1) $path) }}
{{- end }}
{{- end }}

{{/* Text as a variable's value. Kubernetes would expand $(NAME) in it, and make $ of $$. */}}
{{- define "sessionizer.literal" -}}
{{- ternary (replace "$" "$$" .) . (regexMatch "\\$[$(]" .) | toJson }}
{{- end }}

{{- define "sessionizer.env" -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- /* It must be unique in the group, which releases in several namespaces may share. */}}
- name: SESSIONIZER_INSTANCE_ID
  value: {{ list "$(POD_NAME)" .Release.Namespace .Values.clusterName | compact | join "." | quote }}
- name: SESSIONIZER_HTTP_ADDR
  value: ":{{ int .Values.port }}"
{{- range $name, $value := include "sessionizer.settings" . | fromJson }}
- name: SESSIONIZER_{{ $name }}
  {{- if and (kindIs "map" $value) (hasSuffix "_FILE" $name) }}
  value: /etc/sessionizer/mounted/{{ $name }}
  {{- else if kindIs "map" $value }}
  valueFrom:
    {{ if $value.secret }}secretKeyRef{{ else }}configMapKeyRef{{ end }}:
      name: {{ $value.secret | default $value.configMap | quote }}
      key: {{ quote $value.key }}
  {{- else if or (hasSuffix "_FILE" $name) (eq $name "UDFS") }}
    {{- $paths := list }}
    {{- range ternary (splitList "," $value) (list $value) (eq $name "UDFS") }}
      {{- $paths = append $paths (include "sessionizer.path" (list $ $name .)) }}
    {{- end }}
  value: {{ include "sessionizer.literal" (join "," $paths) }}
  {{- else }}
  value: {{ include "sessionizer.literal" $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The sources of the volume that holds the existing Secrets' and ConfigMaps' keys. */}}
{{- define "sessionizer.mountedSources" -}}
{{- range $name, $value := include "sessionizer.settings" . | fromJson }}
{{- if and (kindIs "map" $value) (hasSuffix "_FILE" $name) }}
{{ include "sessionizer.source" (list $name $value) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a file's name and a reference, and gives a source of a projected volume. */}}
{{- define "sessionizer.source" -}}
{{- $reference := last . -}}
- {{ if $reference.secret }}secret{{ else }}configMap{{ end }}:
    name: {{ $reference.secret | default $reference.configMap | quote }}
    items: [{key: {{ quote $reference.key }}, path: {{ quote (first .) }}}]
{{- end }}

{{/* A ConfigMap's data. YAML reads better in a diff, but Helm deletes one phrase from all that it renders. */}}
{{- define "sessionizer.data" -}}
{{- ternary (toJson .) (toYaml .) (contains "<no value>" (toRawJson .)) }}
{{- end }}
