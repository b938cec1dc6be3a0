# Scrapes each replica at its --listen address. For `rein up`, that is one target.
# Add your own `alerting` section.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: rein
    # Keeps Rein's own `service` label where discovery adds one of that name.
    honor_labels: true
    static_configs:
      - targets: ["gateway:7420", "gatekeeper:7420", "planner:7420", "executor:7420", "sensors:7420", "auditor:7420"]
