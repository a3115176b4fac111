apiVersion: cmape/v1
kind: Intent
metadata:
  name: repairs-on-course
  description: Live streams bring all that each repair still misses.
spec:
  for: {repair: Repair}
  ensure: repair.on_course
  by: rebuild(repair)
  # The stripe that is closest to losing data goes first.
  order_by: len(repair.survivors) - repair.k
  together:
    table: >
      trees_together([r for r in group if r.pipelining and not r.scheme], trees=4, tries=3, passes=8)
      + joint_together([r for r in group if not r.pipelining and not r.scheme], tries=3, passes=4)
    action: send
    least: 2
  otherwise: report(repair, obstacle(repair))
  attempts: 1000
  priority: 60
  learn:
    observe: [repair.pipelining, repair.progress]
    reward: -min(repair.finishes - now, 1h)
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: repairs-on-time
  description: A repair that other traffic has slowed looks for a quicker way.
spec:
  for: {repair: Repair}
  where: not repair.done and repair.on_course and (not repair.scheme or repair.scheme.adapts)
  ensure: repair.finishes <= repair.due
  by: catch_up(repair)
  order_by: -repair.finishes
  priority: 55
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: stripes-even
  description: When its trees' rates change, a striped repair shares its bytes among them anew.
spec:
  for: {repair: Repair}
  where: repair.on_course and repair.finishes <= repair.due
  ensure: repair.slack <= 50ms
  by: even_out(repair)
  priority: 50
