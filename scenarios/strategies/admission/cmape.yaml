# Slice requests, on the shipped slicing domain. It takes every tenant at its word, and some do not pay.
apiVersion: cmape/v1
kind: Config
metadata: {name: admission}
spec:
  backend: {type: simulated, scenario: cmape.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  reconcile_every: 1h
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: admission}
spec:
  uses: [slicing]
  types:
    Slice:
      unpaid: {type: float, default: 0, description: the share of its price that is never collected}
  tasks:
    answer:
      params: {slice: Slice}
      methods:
        near:
          choose: {bid: bids(slice), placement: "hop_aware(slice, bid.functions, bid.links, bid.most_hops)"}
          features: []
          do: embed(slice, placement)
        spread:
          choose: {bid: bids(slice), placement: "ranked(slice, bid.functions, bid.links, bid.most_hops)"}
          features: []
          do: embed(slice, placement)
        turn_away:
          do: decline(slice, 'it would not pay', None)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: slices-answered}
spec:
  for: {slice: Slice}
  ensure: slice.status != 'requested'
  by: answer(slice)
  minimize: -slice.profit
  strategy: 1P2L
  learn:
    observe: [slice.tenant, slice.sst]
    # Profit per minute, less the learned price of the capacity that it takes.
    reward: >
      slice.profit - slice.unpaid * slice.price - old(sum(rent(slice, p.hosts, p.carried) for p in slice.offer))
      if slice.hosts else 0
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: slices-released}
spec:
  for: {slice: Slice}
  where: slice.ended == inf
  ensure: now < slice.expires
  by: release(slice)
  priority: 1
---
apiVersion: cmape/v1
kind: Guard
metadata: {name: no-overbooked-hosts}
spec:
  for: {node: Node}
  never: node.booked_cpu > node.cpu
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: admission}
spec:
  duration: 1h
  topology: {name: sndlib/nobel-us, capacity: 10 Gbit/s}
  flows: []
  events:
    - every: 8s
      random: true
      choose: {template: Template}
      create: {slice: Slice}
      set:
        tenant: pick(['acme', 'globex', 'initech'])
        sst: template.sst
        duration: 10s + exponential(3m)
        price: round(lognormal(template.list_price, 0.1))
  hidden:
    - {action: admit, when: slice.tenant == 'initech', chance: 90%, set: {slice.unpaid: 100%}}
    - {action: admit, when: slice.tenant == 'globex', chance: 20%, set: {slice.unpaid: 25%}}
