apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-withdrawn
  description: A flow that was withdrawn is deleted.
spec:
  for: {flow: Flow}
  ensure: not flow.withdrawn
  by: remove_flow(flow)
  priority: 110
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-connected
  description: Every flow is on live paths.
spec:
  for: {flow: Flow}
  where: not flow.withdrawn
  ensure: flow.connected
  by: recover(flow)
  order_by: [-flow.priority, -flow.rate]
  together: {table: "restorations(group)", action: place, least: 8}
  priority: 100
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: links-drained-on-time
spec:
  for: {link: Link}
  ensure: link.drained == (now >= link.drain_from and now < link.drain_until)
  by: set_link_drained(link, not link.drained)
  priority: 85
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: nodes-drained-on-time
spec:
  for: {node: Node}
  ensure: node.drained == (now >= node.drain_from and now < node.drain_until)
  by: set_node_drained(node, not node.drained)
  priority: 85
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-unlimited
  description: A limit is lifted, fully or partly, when there is room.
spec:
  for: {flow: Flow}
  where: flow.connected and not flow.withdrawn
  ensure: flow.limit == inf
  by: recover(flow)
  order_by: [-flow.priority, -flow.rate]
  together: {table: "restorations(group)", action: place, least: 8}
  priority: 80
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-off-drains
  description: Flows leave drained links and nodes, where there is room elsewhere.
spec:
  for: {flow: Flow}
  where: flow.connected and not flow.withdrawn and not flow.pinned
  ensure: not flow.draining
  by: vacate(flow)
  order_by: [-flow.priority, -flow.rate]
  together: {table: "restorations(group)", action: place, least: 8}
  priority: 70
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: no-congestion
  description: No link stays above 90%.
spec:
  for: {link: Link}
  where: link.alive
  ensure: link.utilisation < 90%
  hold: 3s
  clear: link.utilisation < 85%
  by: relieve(link)
  independent: true
  order_by: -link.load
  priority: 50
  strategy: 1P2L
  learn:
    observe:
      - link.load > 100%
    # The share of traffic that is no longer dropped, and congestion that is gone, less a little for each step.
    # Each term is bounded, so that one collapsed link cannot outweigh all else that was learned.
    reward: >
      10 * (1 / max(link.load, 100%) - 1 / max(old(link.load), 100%))
      + 5 * (old(link.utilisation) - max(link.utilisation, 80%))
      - 0.05 * len(plan.steps)
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: network-balanced
  description: No link is forecast above 90%, as far as any routing can help it.
spec:
  ensure: worst_outlook() < 90%
  hold: 5s
  by: balance()
  independent: true
  priority: 40
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: weights-balanced
  description: Where routers forward by weights, no link is forecast above 90%, as far as a few new weights can help it.
spec:
  ensure: igp_outlook() < 90%
  hold: 30s
  by: reweigh()
  independent: true
  priority: 35
  strategy: 1P2L
  learn:
    observe:
      - igp_loss() >= 1%
    # The percentage of traffic that is no longer dropped, less a little for each time that the routers converge.
    reward: >
      100 * (sum(flow.delivered for flow in Flow) - old(sum(flow.delivered for flow in Flow)))
      / max(sum(flow.rate for flow in Flow), 1) - 0.02 * len(plan.steps)
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-protected
  description: A flow that asks for a backup, or whose source can switch to one, has the safest there is.
spec:
  for: {flow: Flow}
  where: (flow.protect or flow.source.fails_over) and flow.connected and not flow.igp and not flow.withdrawn
  ensure: not backup_is_stale(flow)
  hold: 1s
  by: set_backup(flow, backup_for(flow))
  order_by: [-flow.priority, -flow.rate]
  together: {table: "backups_for(group)", action: set_backup, least: 8}
  priority: 30
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: flows-home
  description: Traffic returns to the paths that it left, once they have been usable for a while.
spec:
  for: {flow: Flow}
  where: flow.home and not flow.withdrawn
  ensure: not flow.can_return
  hold: 10s
  by: reroute(flow, flow.home)
  order_by: [-flow.priority, -flow.rate]
  together: {table: "homecomings(group)", action: reroute, least: 8}
  priority: 20
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: no-overbooking
  description: Demand may outgrow a link, but no change adds to it beyond its capacity.
spec:
  for: {link: Link}
  never: >
    (link.booked_ab > link.capacity and link.booked_ab > old(link.booked_ab))
    or (link.booked_ba > link.capacity and link.booked_ba > old(link.booked_ba))
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: keep-important-flows
spec:
  for: {flow: Flow}
  where: flow.priority >= 1 and not flow.withdrawn
  never: old(flow.connected) and not flow.connected
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: relieve-slowly
spec:
  intents: [no-congestion]
  at_most: {changes: 120, per: 1m}
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: balance-slowly
spec:
  intents: [network-balanced]
  at_most: {changes: 6, per: 1m}
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: reweigh-slowly
  description: Each new weight makes the routers converge again.
spec:
  intents: [weights-balanced]
  at_most: {changes: 1, per: 5m}
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: return-slowly
spec:
  intents: [flows-home]
  at_most: {changes: 1000, per: 10s}
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: small-optimisations
spec:
  intents: [no-congestion]
  at_most: {objects: 50}
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: mass-failure
  description: So many failures at once are more likely a fault of monitoring. A person looks, and resumes the loop.
spec:
  # The links of a node that is down do not count, or one failed hub would pause the loop.
  pause_when: >
    sum(not link.up and link.a.up and link.b.up for link in Link) >= max(8, len(Link) // 2 + 1)
    or sum(not node.up for node in Node) >= max(4, len(Node) // 2 + 1)
