apiVersion: cmape/v1
kind: Domain
metadata:
  name: flood-attacks
  description: What only a simulation knows. No intent and no task reads it.
spec:
  uses: [flood]
  types:
    Attack:
      threat: Threat
      begins: {type: duration, description: after each full hour}
      surge: {type: float, description: the traffic over what it would be}
    Target:
      service: Service
      mean_traffic: rate
      attack: Attack | None
      loss:
        type: float
        derived: self.service.losses[self.attack.threat.column] if self.attack else 0
      outage: {type: duration, default: 0, description: "the integral of the loss, up to `counted_at`"}
      counted_at: duration = 0
      outage_read: {type: duration, default: 0, description: the same at the last reading}
