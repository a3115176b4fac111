apiVersion: cmape/v1
kind: Intent
metadata:
  name: switches-migrated
  description: Every switch leaves the source of a migration for its target.
spec:
  for: {m: Migration}
  ensure: not m.left
  by: migrate(m)
  minimize: m.cost
  strategy: 1P2L
  learn:
    observe: [m.source.load > 5000, m.source.load > 9000]
    # The wait for the target is left out. It is the same for all but the cold plan, and would drown their differences.
    reward: m.boot_cost - m.cost
    # Migrations are too rare for trials. Another plan gets its turn when the favourite does worse than was predicted.
    explore: 0
