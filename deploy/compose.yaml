# cmape on PostgreSQL, with Prometheus and Grafana. docs/deploy.md has the steps. Ports are published on loopback only.
name: cmape
services:
  cmape:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [run, /etc/cmape/cmape.yaml, --listen, "0.0.0.0:9464"]
    environment:
      DATABASE_URL: postgresql://cmape@postgres/cmape
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}
    volumes: ["./config:/etc/cmape:ro", "cmape:/var/lib/cmape"]
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      postgres: {condition: service_healthy}
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    # Unlike Docker's default, this driver rotates the log, which has a line for each change.
    logging: {driver: local}
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: cmape
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=cmape]
      interval: 5s
      retries: 12
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cmape.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/cmape.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/cmape.yml:ro
      - ./grafana/cmape.json:/etc/grafana/dashboards/cmape.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes: {cmape: {}, postgres: {}, prometheus: {}, grafana: {}}
