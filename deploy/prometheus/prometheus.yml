global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  # Daemons that share a knowledge base share a job. The alerts look for jobs whose name starts with cmape.
  - job_name: cmape
    static_configs: [{targets: ["cmape:9464"]}]
