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
kind: Guard
metadata:
  name: keep-curbs
  description: Routing would raise the limit until the links are full again.
spec:
  for: {flow: Flow}
  where: flow.curbed
  never: flow.limit > old(flow.limit) and old(flow.connected)
