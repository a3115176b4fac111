apiVersion: cmape/v1
kind: Scenario
metadata:
  name: demo
  description: A US backbone with a day every ten minutes, slice requests, surges and failures.
spec:
  duration: 20m
  topology: {name: sndlib/nobel-us, capacity: 10 Gbit/s}
  flows: {gravity: 40, total: 24 Gbit/s}
  daily: {swing: 30%, period: 10m, where: not flow.slice}
  events:
    # Tenants ask for about the list price: 78.75 a minute for eMBB, 332.5 for URLLC and 50 for MIoT.
    - every: 2s
      random: true
      choose: {template: Template}
      create: {slice: Slice}
      set:
        tenant: pick(['acme', 'globex', 'initech'])
        sst: template.sst
        duration: 10s + exponential(3m)
        price: round(lognormal(template.list_price, 0.5))

    # An opening, so that there is something to see at once: an offer below cost, a surge, and a cut.
    - at: 6s
      create: {bargain: Slice}
      set: {tenant: "'acme'", sst: 2, duration: 5m, price: 40}
    - at: 10s
      for: {link: "[max(Link, key=lambda link: link.load)]", flow: link.flows}
      where: not flow.slice
      set:
        flow.rate: flow.rate * max(1, 110% / link.load)
      lasting: 1m
    - at: 24s
      choose: {link: Link}
      where: len(link.flows) >= 3
      set: {up: false}
      lasting: 20s

    - every: 45s
      from: 30s
      random: true
      choose: {flow: Flow}
      where: not flow.slice and flow.rate > 500 Mbit/s and flow.rate < 3 Gbit/s
      set: {rate: flow.rate * 2.5}
      lasting: 20s + exponential(30s)
    - every: 1m
      from: 45s
      random: true
      choose: {link: Link}
      where: link.up
      set: {up: false}
      lasting: 10s + exponential(20s)
    - every: 4m
      from: 1m
      random: true
      choose: {node: Node}
      where: node.up
      set: {up: false}
      lasting: 10s + exponential(20s)
