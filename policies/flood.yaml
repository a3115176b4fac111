apiVersion: cmape/v1
kind: Intent
metadata:
  name: floods-answered
  description: A flooded service has a measure that was chosen on the present diagnosis.
spec:
  for: {service: Service}
  where: service.flooded
  ensure: service.answered
  by: answer(service)
  minimize: service.outlook
  priority: 90
  strategy: 1P2L
  learn:
    observe: [service.alarm, service.suspect, service.in_force]
    # A flood that ended by itself says nothing of the measure, and a reward that is not finite is left out.
    reward: -service.outlook if service.flooded and service.measure else -inf
    after: 130s
    # Nothing is tried out on a service in need, and one flood that was misread does not overrule the table.
    explore: 0
    options: {trust: 5}
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: measures-lifted
  description: A measure is lifted once the traffic has been usual for a minute.
spec:
  for: {service: Service}
  where: service.measure and service.traffic_spread > 0
  ensure: service.flooded
  hold: 1m
  by: lift(service)
  priority: 20
