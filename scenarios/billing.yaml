apiVersion: cmape/v1
kind: Scenario
metadata:
  name: billing
  description: Three tenants' slices, with an hour every 2 seconds and an invoice every 3 minutes. It is all invented.
spec:
  uses: [billing]
  duration: 10m
  topology:
    links:
      - {between: [Core, North], capacity: 100 Gbit/s}
      - {between: [Core, East], capacity: 100 Gbit/s}
      - {between: [Core, Hub], capacity: 100 Gbit/s}
      - {between: [Hub, South], capacity: 100 Gbit/s}
      - {between: [Hub, West], capacity: 100 Gbit/s}
  nodes:
    - {name: Core, tier: core, cpu: 1000}
    - {name: Hub, tier: core, cpu: 1000}
    - {name: North, tier: edge, cpu: 500}
    - {name: South, tier: edge, cpu: 500}
    - {name: East, tier: edge, cpu: 500}
    - {name: West, tier: edge, cpu: 500}
  objects:
    Billing:
      standard: {period: 3m, sample: 2s, unit: 1 kbit/s}
    Contract:
      initech: {tariff: on-demand}
      "*": {follow_advice: true}
    Template:
      MIoT:
        functions: [{name: C, tier: core, cpu: 25}, {name: E, tier: edge, cpu: 1}]
        links: [{source: C, target: E, rate: 100 Mbit/s}]
  events:
    - at: 0s
      for: {tenant: "['acme', 'globex', 'initech']", template: Template}
      create: {slice: Slice}
      set: {tenant: tenant, sst: template.sst, duration: 30d}

    # Broadband follows the day, low-latency traffic is flat, and sensors burst in one hour of 25.
    - every: 2s
      for: {flow: Flow, hour: "[elapsed() / 2s - 24 * (elapsed() // 48s)]"}
      where: flow.slice != None and flow.slice.sst == 1
      set:
        flow.rate: lognormal(50 Mbit/s, 0.15) * (0.4 + abs(hour - 12) / 10)
    - every: 2s
      for: {flow: Flow}
      where: flow.slice != None and flow.slice.sst == 2
      set:
        flow.rate: lognormal(50 Mbit/s, 0.15)
    - every: 2s
      for: {flow: Flow}
      where: flow.slice != None and flow.slice.sst == 3
      set:
        flow.rate: lognormal(8 Mbit/s, 0.15) * (10 if chance(4%) else 0.3)
