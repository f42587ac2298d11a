{{/* The tables whose text is in the values, as JSON. */}}
{{- define "sessionizer.tableTexts" -}}
{{- $texts := dict }}
{{- range $name, $table := .Values.tables }}
  {{- if kindIs "string" $table }}{{ $_ := set $texts $name $table }}{{ end }}
{{- end }}
{{- toJson $texts }}
{{- end }}

{{/* The sources of the volume that holds the tables. */}}
{{- define "sessionizer.tableSources" -}}
{{- if include "sessionizer.tableTexts" . | fromJson }}
- configMap:
    name: {{ include "sessionizer.fullname" . }}-tables
{{- end }}
{{- range $name, $table := .Values.tables }}
{{- if kindIs "map" $table }}
{{ include "sessionizer.source" (list $name $table) }}
{{- end }}
{{- end }}
{{- end }}
