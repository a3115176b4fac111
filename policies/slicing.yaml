apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-released
  description: A slice is released when its time is up, or when it is withdrawn.
spec:
  for: {slice: Slice}
  where: slice.ended == inf
  ensure: now < slice.expires
  by: release(slice)
  priority: 120
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-placed
  description: A slice whose host has failed is placed again.
spec:
  for: {slice: Slice}
  where: slice.status == 'admitted' and now < slice.expires
  ensure: slice.placed
  by: place_again(slice)
  order_by: [-slice.priority, -slice.profit]
  priority: 105
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-connected
  description: A slice is placed again if rerouting cannot give its virtual links their rate and their delay.
spec:
  for: {slice: Slice}
  where: slice.status == 'admitted' and now < slice.expires and slice.placed
  ensure: all(flow.connected and flow.limit == inf and flow.quick_enough for flow in slice.flows)
  hold: 1s
  by: place_again(slice)
  order_by: [-slice.priority, -slice.profit]
  priority: 90
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-off-drains
  description: Slices leave drained hosts, where there is room elsewhere.
spec:
  for: {slice: Slice}
  where: slice.status == 'admitted' and now < slice.expires and slice.placed
  ensure: not any(host.drained for host in slice.hosts)
  by: place_again(slice)
  order_by: [-slice.priority, -slice.profit]
  priority: 75
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-decided
  description: Every request is admitted or refused.
spec:
  for: {slice: Slice}
  where: now < slice.expires
  ensure: slice.status != 'requested'
  by: decide(slice)
  # Requests that wait together are decided together: those that pay most for what they take go first.
  order_by: [-slice.priority, -merit(slice)]
  otherwise: refuse(slice, 'it could not be set up')
  priority: 60
  # The price learns under every strategy. With another one, a learner also chooses among the methods.
  strategy: plan
  learn:
    observe:
      - slice.sst
      - cpu_share('core') > 80%
      - cpu_share('edge') > 80%
    reward: >
      slice.profit - old(sum(rent(slice, p.hosts, p.carried) for p in slice.offer)) if slice.hosts else 0
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: slices-amended
  description: Every request to resize, extend or reprice a slice is granted or refused.
spec:
  for: {slice: Slice}
  where: slice.status == 'admitted' and now < slice.expires
  ensure: slice.wanted == None
  by: amend(slice)
  order_by: [-slice.priority, -merit(slice)]
  otherwise: keep(slice, 'it could not be carried out', None)
  priority: 65
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: no-overbooked-hosts
spec:
  for: {node: Node}
  never: node.booked_cpu > max(node.cpu, old(node.booked_cpu))
