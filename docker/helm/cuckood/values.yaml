# README.md describes each value.
image:
  repository: cuckood
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

nodes: 3
memoryMB: 1024
maxItemSize: 1m
connections: 4096
threads: 0
compress: false
extraArgs: []
moveFrom: []

flash:
  sizeGB: 0
  storageClassName: ""

handover:
  existingSecret: ""
  waitSeconds: 120
  fillSeconds: 0

auth:
  users: {}
  existingSecret: ""

tenants: ""

tls:
  existingSecret: ""
  requireClientCertificates: false

resources:
  requests:
    cpu: 100m
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
affinity: {}
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
clusterDomain: cluster.local

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector: {}

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}
