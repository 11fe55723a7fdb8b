{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "cuckood.name" . }}
  {{- include "cuckood.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "cuckood.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "cuckood.name" . }}
  {{- include "cuckood.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "cuckood.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- if .Values.moveFrom }}
    - {}
    {{- else }}
    # To the pod that it replaces.
    - ports: [{port: 11211}]
      to:
        - podSelector:
            matchLabels:
              {{- include "cuckood.selector" . | nindent 14 }}
    {{- end }}
  ingress:
    - ports: [{port: memcache}]
      from:
        # A successor.
        - podSelector:
            matchLabels:
              {{- include "cuckood.selector" . | nindent 14 }}
        {{- with .Values.networkPolicy.clients }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
