apiVersion: cmape/v1
kind: Config
metadata: {name: release}
spec:
  backend: {scenario: cmape.yaml}
  uses: [billing]
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  objects:
    Billing:
      standard: {period: 5m, sample: 1m}
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: services}
spec:
  uses: [slicing]
  types:
    Service: {healthy: bool = true, load: float, tickets: int = 0}
  baselines:
    Service.load: {period: 4m, slots: 4, warm_up: 30s}
  actions:
    restart: {params: {service: Service}, set: {service.healthy: true}}
    fail_over: {params: {service: Service}, set: {service.healthy: true}, cost: 3}
    open_ticket: {params: {service: Service}, set: {service.tickets: service.tickets + 1}}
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
kind: Intent
metadata: {name: tickets}
spec:
  for: {service: Service}
  ensure: service.load < 70% or service.tickets > 0
  by: open_ticket(service)
  mode: approve
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: flows-connected}
spec:
  for: {flow: Flow}
  ensure: flow.connected
  by: recover(flow)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: slices-decided}
spec:
  for: {slice: Slice}
  ensure: slice.status != 'requested'
  by: decide(slice)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: slices-released}
spec:
  for: {slice: Slice}
  where: slice.ended == inf
  ensure: now < slice.expires
  by: release(slice)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: tariffs-advised}
spec:
  for: {subscription: Subscription}
  ensure: subscription.advised == subscription.reviews
  by: recommend(subscription)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: flows-withdrawn}
spec:
  for: {flow: Flow}
  ensure: not flow.withdrawn
  by: remove_flow(flow)
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: release}
spec:
  topology:
    links:
      - {name: A-B, between: [A, B], capacity: 1G}
      - {name: B-C, between: [B, C], capacity: 1G}
      - {name: C-A, between: [C, A], capacity: 1G}
  flows:
    - {name: video, from: A, to: B, rate: 600M, priority: 2}
  objects:
    Service: {web: {load: 0.9}, mail: {load: 0.2}}
  events:
    - {every: 100s, for: {service: Service}, set: {healthy: false}}
    - {at: 50s, link: A-B, set: {up: false}, lasting: 10m}
    - {at: 60s, create: {slice: Slice}, set: {tenant: "'acme'", sst: 1, duration: 10m}}
    - {at: 70s, create: {cheap: Slice}, set: {sst: 3, duration: 10m, price: 1}}
  hidden:
    - {action: restart, when: service.load > 70%, set: {service.healthy: false}}
  faults:
    - {kind: slow-step, delay: 5s, from: 390s}
