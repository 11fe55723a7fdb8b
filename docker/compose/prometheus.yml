rule_files: [alerts.yml]
scrape_configs:
  - job_name: cuckood
    scrape_interval: 5s
    static_configs:
      - targets: ["cache-1:9150", "cache-2:9150", "cache-3:9150"]
