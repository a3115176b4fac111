apiVersion: 1
providers:
  - {name: cmape, type: file, options: {path: /etc/grafana/dashboards}}
