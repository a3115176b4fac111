apiVersion: cmape/v1
kind: Intent
metadata:
  name: latency-fair
  description: The ports run a scheduler that was chosen for this window, and that they see enough for.
spec:
  for: {fabric: Fabric}
  ensure: fabric.scheduler and now < fabric.review_at and reach(fabric.scheduler.needs) <= reach(fabric.sees)
  by: schedule(fabric)
  # A plan that was made in the worker, or approved, is checked as a step, without forecasting it all again.
  independent: true
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: schedulers-within-reach
  description: No scheduler is installed that reads queues which a switch cannot see.
spec:
  for: {fabric: Fabric}
  never: fabric.scheduler and reach(fabric.scheduler.needs) > reach(fabric.sees)
