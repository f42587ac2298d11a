{{/* Fails with every mistake that the schema cannot see, or could not explain. */}}
{{- define "sessionizer.check" -}}
{{- $mistakes := list }}
{{- $settings := include "sessionizer.settings" . | fromJson }}

{{- if not (and .Values.image.repository (or .Values.image.tag .Values.image.digest)) }}
  {{- $mistakes = append $mistakes "image.repository is required, with image.tag or image.digest. No image is published: build the Dockerfile, and push it to your registry." }}
{{- end }}

{{- $owned := dict "QUERY" "query" "HTTP_ADDR" "port" "INSTANCE_ID" "clusterName, which is added to the pod's name and namespace" }}
{{- $given := deepCopy $settings }}
{{- range .Values.extraEnv }}
  {{- $name := trimPrefix "SESSIONIZER_" .name }}
  {{- if or (eq .name "POD_NAME") (and (ne $name .name) (or (hasKey $given $name) (hasKey $owned $name) (and $.Values.query (eq $name "QUERY_FILE")))) }}
    {{- $mistakes = append $mistakes (printf "extraEnv sets %s, which the chart sets too." .name) }}
  {{- else if ne $name .name }}
    {{- $_ := set $given $name true }}
  {{- end }}
{{- end }}
{{- range $name, $instead := $owned }}
  {{- if hasKey $settings $name }}
    {{- $mistakes = append $mistakes (printf "settings.%s is the chart's to set. Use the value %s." $name $instead) }}
  {{- end }}
{{- end }}

{{- $required := dict
  "GROUP" "It names the consumer group and the state, so give each pipeline its own, and keep it."
  "BROKERS" "It lists Kafka's brokers, as host:port."
  "INPUT_TOPICS" "It lists the topics to read."
  "OUTPUT_TOPIC" "Without it, results would go to the pods' logs."
  "REDIS_URL" "If it has a password, set REDIS_URL_FILE: {secret: NAME, key: KEY} instead." }}
{{- if .Values.extraEnvFrom }}
  {{- /* It may hold the addresses, which the chart cannot see. With KEDA, the values must give BROKERS. */}}
  {{- $required = omit $required "REDIS_URL" }}
  {{- if not .Values.keda.enabled }}{{ $required = omit $required "BROKERS" }}{{ end }}
{{- end }}
{{- range $name, $why := $required }}
  {{- if not (or (hasKey $given $name) (hasKey $given (print $name "_FILE"))) }}
    {{- $mistakes = append $mistakes (printf "settings.%s is required. %s" $name $why) }}
  {{- end }}
{{- end }}

{{- range $name := keys $given | sortAlpha }}
  {{- if hasKey $given (print $name "_FILE") }}
    {{- $mistakes = append $mistakes (printf "settings.%s and settings.%s_FILE are both set. Keep one." $name $name) }}
  {{- end }}
  {{- if and $.Values.query (has $name (list "KEY" "GAP" "QUERY_FILE")) }}
    {{- $mistakes = append $mistakes (printf "query and settings.%s are both set, but a query names its own key and gap. Keep one." $name) }}
  {{- end }}
{{- end }}

{{- $mechanism := get $settings "KAFKA_SASL_MECHANISM" }}
{{- $logins := dict "plain" "USER PASSWORD" "scram-sha-256" "USER PASSWORD" "scram-sha-512" "USER PASSWORD" "oauthbearer" "OAUTH_TOKEN_URL OAUTH_CLIENT_ID OAUTH_CLIENT_SECRET" }}
{{- range get $logins $mechanism | splitList " " | compact }}
  {{- if not (or $.Values.extraEnvFrom (hasKey $given (print "KAFKA_" .)) (hasKey $given (print "KAFKA_" . "_FILE"))) }}
    {{- $mistakes = append $mistakes (printf "settings.KAFKA_SASL_MECHANISM is %s, which needs settings.KAFKA_%s." $mechanism .) }}
  {{- end }}
{{- end }}

{{- if and (regexMatch "SCHEMA_REGISTRY_OAUTH_" (keys $given | join " ")) (not .Values.extraEnvFrom) }}
  {{- range list "TOKEN_URL" "CLIENT_ID" "CLIENT_SECRET" }}
    {{- $name := print "SCHEMA_REGISTRY_OAUTH_" . }}
    {{- if not (or (hasKey $given $name) (hasKey $given (print $name "_FILE"))) }}
      {{- $mistakes = append $mistakes (printf "OAuth at the schema registry needs settings.%s." $name) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $container := dig "limits" "memory" "" (.Values.resources | default dict) }}
{{- $most := include "sessionizer.bytes" $container | float64 }}
{{- if and $most (gt (include "sessionizer.bytes" (get $settings "MEMORY_LIMIT") | float64) $most) }}
  {{- $mistakes = append $mistakes (printf "settings.MEMORY_LIMIT is above resources.limits.memory, which is %v, so the pods would be killed first. Raise that, and leave MEMORY_LIMIT out." $container) }}
{{- end }}

{{- $bytes := 0 }}
{{- range $path, $text := .Values.files }}
  {{- $bytes = add $bytes (len $text) }}
  {{- if hasKey $.Values.binaryFiles $path }}
    {{- $mistakes = append $mistakes (printf "%s is in both files and binaryFiles." $path) }}
  {{- end }}
{{- end }}
{{- range .Values.binaryFiles }}{{ $bytes = add $bytes (len (b64dec .)) }}{{ end }}
{{- if gt $bytes 1048576 }}
  {{- $mistakes = append $mistakes "files and binaryFiles are over the 1 MiB that a ConfigMap holds. Put the large ones in your image or in dataVolume." }}
{{- end }}

{{- if gt (include "sessionizer.tableTexts" . | fromJson | values | join "" | len) 1048576 }}
  {{- $mistakes = append $mistakes "tables are over the 1 MiB that a ConfigMap holds. Put the large ones in dataVolume." }}
{{- end }}

{{- range .Values.prometheusRule.disabledAlerts }}
  {{- if not (contains (printf "alert: %s\n" .) ($.Files.Get "files/alerts.yaml" | replace "\r" "")) }}
    {{- $mistakes = append $mistakes (printf "prometheusRule.disabledAlerts names %s, which is not in files/alerts.yaml." .) }}
  {{- end }}
{{- end }}
{{- if and .Values.prometheusRule.enabled (not .Values.serviceMonitor.enabled) }}
  {{- $mistakes = append $mistakes "prometheusRule needs serviceMonitor.enabled, since its alerts go by the labels of that scrape. With a scrape of your own, load files/alerts.yaml." }}
{{- end }}

{{- if and .Values.keda.enabled (gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas)) }}
  {{- $mistakes = append $mistakes "keda.minReplicas is above keda.maxReplicas." }}
{{- end }}

{{- if $mistakes }}{{ fail (print "\n\n- " (join "\n- " $mistakes)) }}{{ end }}
{{- end }}

{{/* A size in bytes, as Kubernetes or a setting spells it. Any other text gives 0. */}}
{{- define "sessionizer.bytes" -}}
{{- $text := toString . | lower | nospace | trimSuffix "b" }}
{{- $number := regexFind "^[0-9.]+(e[+]?[0-9]+)?" $text }}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 }}
{{- mulf (float64 $number) (get $units (trimPrefix $number $text) | float64) }}
{{- end }}
