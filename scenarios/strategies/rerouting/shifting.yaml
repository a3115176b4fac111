# As lossy.yaml, but halfway that link is mended and another begins to drop traffic.
apiVersion: cmape/v1
kind: Scenario
metadata: {name: shifting}
spec:
  duration: 101h
  topology: {name: sndlib/nobel-us, capacity: 10 Gbit/s}
  flows:
    - {name: news, from: Seattle, to: Princeton, rate: 1 Gbit/s}
    - {name: voice, from: San-Diego, to: Washington, rate: 1 Gbit/s}
    - {name: games, from: Palo-Alto, to: Pittsburgh, rate: 1 Gbit/s}
  events:
    - every: 10m
      choose: {link: "[flow.paths[0].links[0] for flow in Flow]"}
      set: {up: false}
      lasting: 20s
    - every: 10m
      from: 2s
      for: {flow: Flow}
      set:
        queueing: normal(0, 0.5ms)
  hidden:
    - action: switch_to
      until: 50h5m
      when: Link['Ann-Arbor-Salt-Lake-City'] in tunnel.path.links
      set:
        flow.loss: uniform(5%, 15%)
    - action: switch_to
      from: 50h5m
      when: Link['Palo-Alto-Seattle'] in tunnel.path.links
      set:
        flow.loss: uniform(5%, 15%)
