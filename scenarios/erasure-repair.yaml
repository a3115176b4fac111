apiVersion: cmape/v1
kind: Scenario
metadata:
  name: erasure-repair
  description: RS(6, 3) blocks are lost on a busy fat tree with failed switches, and another switch fails during a repair.
spec:
  uses: [erasure-repair]
  duration: 2m
  topology: {name: fat-tree/8, capacity: 1 Gbit/s}
  flows: []
  events:
    # Between switches, other traffic leaves 300 to 600 Mbit/s each way.
    - at: 0s
      for: {link: Link}
      where: ('host' not in link.a.name)
      set:
        background_ab: uniform(400M, 700M)
        background_ba: uniform(400M, 700M)
    - at: 0s
      for: {node: Node}
      where: ('agg' in node.name or 'core' in node.name) and chance(5%)
      set: {up: false}
    - every: 10s
      until: 100s
      choose: {host: Node}
      where: ('host' in host.name)
      create: {repair: Repair}
      set:
        repair.requester: host
        repair.survivors: "sorted([n for n in Node if 'host' in n.name and n != host], key=lambda n: uniform(0, 1))[:8]"
        repair.pipelining: true
    - at: 30.5s
      choose: {node: Node}
      where: >
        'agg' in node.name
        and any(node in path.nodes for r in Repair if not r.done for stream in r.streams for path in stream.paths)
      set: {up: false}
      lasting: 30s
