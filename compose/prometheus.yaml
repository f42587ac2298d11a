# The Prometheus of docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: sessionizer
    static_configs:
      - targets: ["sessionizer:8080"]
        labels: {namespace: compose} # the alerts and the dashboard tell pipelines apart by job and namespace
