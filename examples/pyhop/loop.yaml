# cmape simulate loop.yaml --config loop.yaml
apiVersion: cmape/v1
kind: Domain
metadata: {name: pyhop}
spec:
  types:
    Service: {healthy: bool = true, load: float = 0}
  actions:
    restart:
      params: {service: Service}
      set:
        service.healthy: true
    fail_over:
      params: {service: Service, standby: Service}
      when: standby.healthy
      set:
        service.healthy: true
      cost: 3
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: services-healthy}
spec:
  for: {service: Service}
  ensure: service.healthy
  by: heal(service)
  python: heal.py
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: two-failures}
spec:
  duration: 5m
  objects:
    Service:
      web: {load: 90%}
      mail: {load: 20%}
      spare: {}
  events:
    - {at: 10s, for: {service: Service}, where: service.load > 0, set: {healthy: false}}
---
apiVersion: cmape/v1
kind: Config
metadata: {name: pyhop}
spec:
  backend: {type: simulated, scenario: loop.yaml}
  domains: [loop.yaml]
  policies: [loop.yaml]
