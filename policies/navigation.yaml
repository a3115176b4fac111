apiVersion: cmape/v1
kind: Intent
metadata:
  name: senders-steered
  description: Each sender that can reach its target has the best steering that is known.
spec:
  for: {sender: Sender}
  where: sender.routes
  ensure: sender.well_steered
  by: navigate(sender)
  priority: 50
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: steer-over-live-links
  description: No new steering has a route over a dead link or switch.
spec:
  for: {sender: Sender}
  never: >
    sender.steering != None and sender.steering != old(sender.steering)
    and not all(link.alive for route in sender.steering.routes for link in route.links)
