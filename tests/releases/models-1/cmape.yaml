apiVersion: cmape/v1
kind: Config
metadata: {name: models}
spec:
  backend: {scenario: cmape.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: services}
spec:
  types:
    Service: {healthy: bool = true, load: float}
  actions:
    restart: {params: {service: Service}, set: {service.healthy: true}}
    fail_over: {params: {service: Service}, set: {service.healthy: true}, cost: 3}
  tasks:
    heal:
      params: {service: Service}
      methods:
        by_restart: {do: [restart(service), {wait: service.healthy, within: 20s}]}
        by_failing_over: {do: [fail_over(service), {wait: service.healthy, within: 20s}]}
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: services}
spec:
  for: {service: Service}
  ensure: service.healthy
  by: heal(service)
  strategy: 1P2L
  learn:
    observe: [service.load > 70%]
    reward: (10 if service.healthy else 0) - plan.cost
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: models}
spec:
  duration: 2h
  objects:
    Service: {web: {load: 0.9}, mail: {load: 0.2}}
  events:
    - {every: 100s, for: {service: Service}, set: {healthy: false}}
  hidden:
    - {action: restart, when: service.load > 70%, set: {service.healthy: false}}
