# Three nodes behind twemproxy, watched by Prometheus and Grafana.
# After ./dev image, from this folder:
#   docker compose up --detach
#   docker compose run --rm load
x-node: &node
  image: cuckood
  command: [--metrics-port, "9150", --log-format, json]
  mem_limit: 256m
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  cache-1: *node
  cache-2: *node
  cache-3: *node

  twemproxy:
    build: {context: ., dockerfile: twemproxy.Dockerfile}
    volumes: ["./nutcracker.yml:/etc/nutcracker/nutcracker.yml:ro"]
    ports: ["127.0.0.1:11211:22121"]
    depends_on:
      cache-1: {condition: service_healthy}
      cache-2: {condition: service_healthy}
      cache-3: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v2.42.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:10.4.2
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cuckood.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/cuckood.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/cuckood.yml:ro
      - ../../monitoring/dashboard.json:/etc/grafana/dashboards/cuckood.json:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

  load:
    image: cuckood
    profiles: [load]
    command: [cuckoo-bench, --server, "twemproxy:22121", --rate, 5k, --duration, 30s, --verify]
    healthcheck: {disable: true}
    depends_on: [twemproxy]
