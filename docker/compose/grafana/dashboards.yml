apiVersion: 1
providers:
  - {name: cuckood, type: file, options: {path: /etc/grafana/dashboards}}
