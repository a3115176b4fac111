# The wind faults of scenarios/radio.yaml under the other form of 1P2L. The planner sets a subgoal: to calibrate by so
# many degrees. A learner that knows nothing of the motor finds the moves that reach it.
apiVersion: cmape/v1
kind: Config
metadata: {name: radio-subgoal}
spec:
  backend: {type: simulated, scenario: ../../radio.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: radio-subgoal}
spec:
  uses: [radio]
  types:
    Sector:
      subgoal: {type: float, kind: desired, default: 0, description: the trim to reach}
      set_on: {type: int, kind: desired, default: -1, description: the report that the subgoal rests on}
      gap: {type: float, derived: self.subgoal - self.trim}
  actions:
    calibrate:
      params: {sector: Sector, by: float}
      set: {sector.subgoal: sector.trim + by, sector.set_on: sector.report}
  tasks:
    diagnose:
      params: {sector: Sector}
      methods:
        twisted_left:
          when: sector.lean > 0
          do: calibrate(sector, -max(sector.azimuth, 10))
        twisted_right:
          when: sector.lean < 0
          do: calibrate(sector, max(-sector.azimuth, 10))
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: subgoals-set
  description: Each report of a sector that leans renews its subgoal.
spec:
  for: {sector: Sector}
  where: sector.steered and sector.up and not sector.failed
  ensure: abs(sector.lean) < 2 or sector.set_on == sector.report
  by: diagnose(sector)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: subgoals-reached}
spec:
  for: {sector: Sector}
  where: sector.set_on == sector.report
  ensure: sector.aimed_on == sector.report
  by: aim(sector)
  strategy: learn
  learn:
    observe: [sector.gap > 0]
    reward: abs(old(sector.gap)) - abs(sector.gap)
    explore: 0%
