# Three nodes with lasting names, cuckood-0.cuckood to cuckood-2.cuckood, for clients to shard over.
apiVersion: v1
kind: Service
metadata:
  name: cuckood
  labels: {app.kubernetes.io/name: cuckood}
spec:
  # Headless: a load balancer would send one key to different nodes.
  clusterIP: None
  selector: {app.kubernetes.io/name: cuckood}
  ports:
    - {name: memcache, port: 11211, targetPort: memcache}
    - {name: metrics, port: 9150, targetPort: metrics}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cuckood
spec:
  serviceName: cuckood
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: cuckood}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cuckood}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9150"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cuckood}
      containers:
        - name: cuckood
          # Push the image where the cluster can pull it, and name it here.
          image: cuckood
          imagePullPolicy: IfNotPresent
          args: [--metrics-port, "9150", --log-format, json]
          ports:
            - {name: memcache, containerPort: 11211}
            - {name: metrics, containerPort: 9150}
          # -m and -t follow these limits.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          # Nothing answers while a warm restart loads.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cuckood
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: cuckood}
