# Scrapes `go run ./examples/server`. List your own servers under targets.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml
  - alerts.yml

scrape_configs:
  - job_name: tierstat
    static_configs:
      - targets: ["127.0.0.1:2112"]
