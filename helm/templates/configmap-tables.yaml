{{- /* Unlike the other ConfigMaps it keeps its name, so that running pods see a change. */ -}}
{{- with include "sessionizer.tableTexts" . | fromJson -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sessionizer.fullname" $ }}-tables
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "sessionizer.labels" (list $ dict) | nindent 4 }}
data: {{- include "sessionizer.data" . | nindent 2 }}
{{- end }}
