{{- $base := include "cuckood.name" . }}
{{- if not .Values.handover.existingSecret }}
{{- $name := printf "%s-handover" $base }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  {{- include "cuckood.metadata" . | nindent 2 }}
data:
  key: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "key" (randAlphaNum 48 | b64enc) }}
{{- end }}
{{- if .Values.auth.users }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $base }}-users
  {{- include "cuckood.metadata" . | nindent 2 }}
data:
  users: {{ include "cuckood.users" . | b64enc }}
{{- end }}
