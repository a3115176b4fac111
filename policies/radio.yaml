apiVersion: cmape/v1
kind: Intent
metadata:
  name: sectors-aimed
  description: Both halves of a sector fare alike. Until they do, each report leads to one move.
spec:
  for: {sector: Sector}
  where: sector.steered and sector.up and not sector.failed and not sector.covering and sector.swing == 0
  ensure: abs(sector.lean) < 2 or sector.aimed_on == sector.report
  by: aim(sector)
  minimize: -sector.level
  strategy: IXLP
  learn:
    observe: [sector.lean > 0, abs(sector.lean) > 5]
    reward: sector.level - old(sector.level)
    after: 5s
    explore: 0%
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: neighbours-covered
  description: A sector takes on the users of a failed neighbour, and goes back to its plan when that is mended.
spec:
  for: {sector: Sector}
  where: sector.steered and sector.up
  ensure: sector.covering == sector.failed
  # Long enough for a report on the outage.
  hold: 5s
  by: cover(sector)
  minimize: sector.loss
  priority: 1
  strategy: IXLP
  learn:
    observe: [sector.failed]
    # A wrong model misjudges all gains alike, which is no reason to try a lesser plan. So the model's order stands,
    # and the learner finds out which plans make matters worse.
    reward: -sector.expected_loss - (2 if sector.failed and sector.loss > old(sector.loss) else 0)
    after: 5s
    explore: 0%
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: power-within-licence
  description: Power is raised only to cover for a neighbour, and by 6 dB at most.
spec:
  for: {sector: Sector}
  never: sector.boost > max(old(sector.boost), 6 if sector.covering else 0)
