{{- if .Values.tenants }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cuckood.name" . }}-tenants
  {{- include "cuckood.metadata" . | nindent 2 }}
data:
  tenants.toml: {{ toJson .Values.tenants }}
{{- end }}
