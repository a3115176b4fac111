# The Config of the Compose file: the simulated demo, on PostgreSQL. Add your `backend`, `domains` and `policies`.
apiVersion: cmape/v1
kind: Config
metadata:
  name: compose
spec:
  database: {env: DATABASE_URL}
