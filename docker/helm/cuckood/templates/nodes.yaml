{{- include "cuckood.check" . }}
{{- $base := include "cuckood.name" . }}
{{- $usersSecret := .Values.auth.existingSecret | default (ternary (printf "%s-users" $base) "" (not (empty .Values.auth.users))) }}
{{- $fillSeconds := include "cuckood.fillSeconds" . }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- range $node := until (int .Values.nodes) }}
{{- $name := printf "%s-%d" $base $node }}
{{- with $ }}
---
# The node's address, which clients hash. It also leads a new pod to the one that it replaces.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  {{- include "cuckood.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "cuckood.selector" . | nindent 4 }}
    cuckood/node: {{ $node | quote }}
  ports:
    - {name: memcache, port: 11211, targetPort: memcache}
---
# A StatefulSet would stop the old pod before it started the new one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "cuckood.metadata" . | nindent 2 }}
spec:
  replicas: 1
  revisionHistoryLimit: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "cuckood.selector" . | nindent 6 }}
      cuckood/node: {{ $node | quote }}
  template:
    metadata:
      labels:
        {{- include "cuckood.selector" . | nindent 8 }}
        cuckood/node: {{ $node | quote }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        prometheus.io/scrape: {{ not .Values.serviceMonitor.enabled | quote }}
        prometheus.io/port: "9150"
        {{- if .Values.auth.users }}
        # So that changed users take effect. A checksum of them would let passwords be guessed.
        cuckood/revision: {{ .Release.Revision | quote }}
        {{- end }}
        {{- with .Values.tenants }}
        cuckood/tenants: {{ sha256sum . }}
        {{- end }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # These give the Service's address, so that finding the old pod does not rest on DNS.
      enableServiceLinks: true
      terminationGracePeriodSeconds: {{ add (int .Values.handover.waitSeconds) $fillSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 11211
        runAsGroup: 11211
        fsGroup: 11211
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - maxSkew: 1
          topologyKey: {{ . | quote }}
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "cuckood.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: cuckood
          image: {{ printf "%s:%s" .Values.image.repository (ternary $tag (int64 $tag | toString) (kindIs "string" $tag)) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --memory-limit={{ int .Values.memoryMB }}
            - --max-item-size={{ .Values.maxItemSize }}
            - --conn-limit={{ int .Values.connections }}
            - --metrics-port=9150
            - --log-format=json
            - --take-over=$({{ $name | upper | replace "-" "_" }}_SERVICE_HOST)
            - --shared-address
            - --handover-key=/etc/cuckood/handover/key
            - --handover-wait={{ int .Values.handover.waitSeconds }}
            {{- with .Values.threads }}
            - --threads={{ int . }}
            {{- end }}
            {{- if .Values.compress }}
            - --compress
            {{- end }}
            {{- with .Values.flash.sizeGB }}
            - --extended=ext_path=/var/lib/cuckood/flash:{{ int . }}g
            {{- end }}
            {{- if $usersSecret }}
            - --auth-file=/etc/cuckood/auth/users
            {{- end }}
            {{- if .Values.tenants }}
            - --tenants=/etc/cuckood/tenants/tenants.toml
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - --enable-ssl
            - --extended=ssl_chain_cert=/etc/cuckood/tls/tls.crt,ssl_key=/etc/cuckood/tls/tls.key
            {{- end }}
            {{- if .Values.tls.requireClientCertificates }}
            - --extended=ssl_ca_cert=/etc/cuckood/tls/ca.crt,ssl_verify_mode=2
            {{- end }}
            {{- with .Values.moveFrom }}
            - {{ printf "--move-from=%s" (index . $node) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          ports:
            - {name: memcache, containerPort: 11211}
            - {name: metrics, containerPort: 9150}
          resources:
            {{- include "cuckood.resources" . | nindent 12 }}
          # There is no readiness probe, on purpose. A pod that left its Service while it still had
          # clients could not be found by its successor, which would then be a second cache.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: {{ add $fillSeconds 60 }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: handover, mountPath: /etc/cuckood/handover, readOnly: true}
            {{- if $usersSecret }}
            - {name: auth, mountPath: /etc/cuckood/auth, readOnly: true}
            {{- end }}
            {{- if .Values.tenants }}
            - {name: tenants, mountPath: /etc/cuckood/tenants, readOnly: true}
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/cuckood/tls, readOnly: true}
            {{- end }}
            {{- if .Values.flash.sizeGB }}
            - {name: flash, mountPath: /var/lib/cuckood}
            {{- end }}
      volumes:
        {{- $handoverSecret := .Values.handover.existingSecret | default (printf "%s-handover" $base) }}
        {{- range $volume, $secret := dict "handover" $handoverSecret "auth" $usersSecret "tls" .Values.tls.existingSecret }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ $secret | quote }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- end }}
        {{- if .Values.tenants }}
        - name: tenants
          configMap: {name: {{ $base }}-tenants}
        {{- end }}
        {{- if .Values.flash.sizeGB }}
        # Each pod has a file of its own, and the items on it move with the others.
        - name: flash
          {{- with .Values.flash.storageClassName }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                storageClassName: {{ . | quote }}
                accessModes: [ReadWriteOnce]
                resources:
                  requests: {storage: {{ add (div (mul (int $.Values.flash.sizeGB) 17) 16) 1 }}Gi}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
{{- end }}
{{- end }}
