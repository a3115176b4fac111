apiVersion: cmape/v1
kind: Intent
metadata:
  name: floods-curbed
  description: A flow far above its usual rate gets only the room that others leave, and never less than its usual rate.
spec:
  for: {flow: Flow}
  where: flow.floods and flow.connected
  ensure: not flow.harms
  by: curb(flow, max(flow.room, flow.rate_usual))
  order_by: -flow.rate
  priority: 90
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: curbs-released
spec:
  for: {flow: Flow}
  where: flow.curbed and flow.rate_spread > 0
  ensure: flow.floods
  hold: 5s
  by: end_curb(flow)
  priority: 81
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: curbed-flows-served
  description: >
    A curbed flow that is cut off, or that routing had to limit further, gets its usual rate. This comes before
    routing's own recovery, which would give the flood all the room.
spec:
  for: {flow: Flow}
  where: flow.curbed and not flow.withdrawn
  ensure: flow.connected and flow.limit >= 95% * flow.rate_usual
  by: serve_usual_rate(flow)
  order_by: -flow.priority
  priority: 101
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: keep-curbs
  description: Routing would raise the limit until the links are full again.
spec:
  for: {flow: Flow}
  where: flow.curbed
  never: flow.limit > max(old(flow.limit), flow.rate_usual) and old(flow.connected)
