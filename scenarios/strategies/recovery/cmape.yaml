# Links go down, and the runbook believes that bouncing the port always helps. Mostly it does not.
apiVersion: cmape/v1
kind: Config
metadata: {name: recovery}
spec:
  backend: {type: simulated, scenario: cmape.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  reconcile_every: 1h
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: recovery}
spec:
  uses: [routing]
  types:
    Link:
      alarm: {type: str, default: none, description: "what the port reported as it went down: flap, crc or light"}
      complaints: {type: float, default: 0, description: how much better or worse than usual customers took it}
  actions:
    bounce_port:
      params: {link: Link}
      set: &repaired {link.up: true, link.complaints: 0}
    reset_card:
      params: {link: Link}
      set: *repaired
      cost: 3
    retune_laser:
      params: {link: Link}
      set: *repaired
      cost: 5
    use_spare_fibre:
      params: {link: Link}
      set: *repaired
      cost: 9
  tasks:
    repair:
      params: {link: Link}
      methods:
        bounce: {do: bounce_port(link)}
        reset: {do: reset_card(link)}
        retune: {do: retune_laser(link)}
        spare: {do: use_spare_fibre(link)}
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: links-up}
spec:
  for: {link: Link}
  ensure: link.up
  hold: 1s
  by: repair(link)
  strategy: 1P2L
  learn:
    observe: [link.alarm]
    reward: (20 if link.up else 0) - plan.cost - link.complaints
    after: 5s
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: recovery}
spec:
  duration: 6h
  topology: {name: sndlib/nobel-us, capacity: 10 Gbit/s}
  flows: []
  events:
    - every: 1m
      choose: {link: Link}
      set:
        up: false
        alarm: pick(['flap', 'crc', 'light'])
    - every: 1m
      from: 5s
      for: {link: Link}
      where: link.complaints == 0
      set:
        complaints: normal(0, 1)
  hidden:
    - {action: bounce_port, when: link.alarm == 'flap', chance: 5%, set: {up: false}}
    - {action: bounce_port, when: link.alarm != 'flap', chance: 70%, set: {up: false}}
    - {action: reset_card, when: link.alarm == 'light', chance: 60%, set: {up: false}}
