{{/* A Service's name starts with a letter, and this leaves room for the suffixes. */}}
{{- define "cuckood.name" -}}
{{- $own := and (contains "cuckood" .Release.Name) (regexMatch "^[a-z]" .Release.Name) -}}
{{- $usual := ternary (printf "%s-cuckood" .Release.Name) (printf "cuckood-%s" .Release.Name) (regexMatch "^[a-z]" .Release.Name) -}}
{{- $whole := .Values.fullnameOverride | default (ternary .Release.Name $usual $own) | replace "." "-" -}}
{{- ternary (printf "%.41s-%.8s" $whole (sha256sum $whole)) $whole (gt (len $whole) 50) -}}
{{- end }}

{{- define "cuckood.selector" -}}
app.kubernetes.io/name: cuckood
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cuckood.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "cuckood.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "cuckood.users" -}}
{{- range $name, $password := .Values.auth.users }}{{ $name }}:{{ $password }}
{{ end }}
{{- end }}

{{/* The container's limit leaves room for all of -m, the process and its connections. */}}
{{- define "cuckood.resources" -}}
{{- $megabytes := add (div (mul (int .Values.memoryMB) 17) 16) 32 (div (int .Values.connections) (ternary 16 64 (not (empty .Values.tls.existingSecret)))) -}}
{{- $given := deepCopy (.Values.resources | default dict) -}}
{{- $memory := dig "limits" "memory" (dig "requests" "memory" (printf "%dMi" $megabytes) $given) $given -}}
{{- toYaml (merge $given (dict "requests" (dict "memory" $memory) "limits" (dict "memory" $memory))) -}}
{{- end }}

{{- define "cuckood.fillSeconds" -}}
{{- .Values.handover.fillSeconds | int | default (max 180 (mul 10 (add (div (int .Values.memoryMB) 1024) (int .Values.flash.sizeGB)))) -}}
{{- end }}

{{/* What the schema cannot say. */}}
{{- define "cuckood.check" -}}
{{- if and .Values.moveFrom (ne (len .Values.moveFrom) (int .Values.nodes)) -}}
{{- fail "moveFrom must have one memcached for each of the nodes" -}}
{{- end -}}
{{- $kilobytes := get (dict "k" 1 "m" 1024 "g" 1048576) (.Values.maxItemSize | trunc -1 | lower) -}}
{{- if gt (mul 2 $kilobytes (regexFind "[0-9]+" .Values.maxItemSize | atoi)) (mul 1024 (int .Values.memoryMB)) -}}
{{- fail "maxItemSize must be at most half of memoryMB" -}}
{{- end -}}
{{- if pick .Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "cuckood/node" -}}
{{- fail "podLabels cannot change the labels by which the Services find their pods" -}}
{{- end -}}
{{- if and .Values.auth.users .Values.auth.existingSecret -}}
{{- fail "give auth.users or auth.existingSecret, not both" -}}
{{- end -}}
{{- if and .Values.tls.requireClientCertificates (not .Values.tls.existingSecret) -}}
{{- fail "tls.requireClientCertificates needs tls.existingSecret" -}}
{{- end -}}
{{- if regexMatch "(^| )(-e|--memory-file|-p|--port|-s|--unix-socket|--take-over)" (join " " .Values.extraArgs) -}}
{{- fail "extraArgs cannot have -e, -p, -s or --take-over, since a new pod takes over from the old one at its Service" -}}
{{- end -}}
{{- end }}
