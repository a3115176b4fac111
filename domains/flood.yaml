apiVersion: cmape/v1
kind: Domain
metadata:
  name: flood
  description: Weigh what kind of flood a service is under, and take the measure that promises the least outage.
spec:
  uses: [flood]

  baselines:
    Service.traffic: {warm_up: 1m}

  types:
    Threat:
      column: {type: int, description: "its place in the lists of losses, from 0"}
      loss: {type: float, description: the share of good requests that is lost with no measure}
      prior: {type: float, default: 1, description: how common it is beside the others}
      harmless: bool = false
    Measure:
      delay: {type: duration, description: until it works. The measure before it stays in force meanwhile}
      losses: {type: "list[float]", description: the share of good requests that is lost under each threat}
      drastic: {type: bool, default: false, description: it is never taken against what may be harmless}
    Service:
      # What the backend reports, besides `loss`.
      traffic: {type: rate, description: "what is sent to it, counted ahead of any measure"}
      alarm: {type: Threat | None, description: "what a classifier takes the flood for, if there is one"}
      in_force: {type: Measure | None, description: the measure that is at work}

      # Settings.
      lacks: {type: "list[Measure]", description: the measures that cannot be had for it}
      accuracy: {type: float, default: 80%, description: how often the alarm is right}
      window: {type: duration, default: 20s, description: the time that a reading of the loss is the mean of}
      noise: {type: float, default: 0.1, description: the standard deviation of a reading of the loss}
      doubt: {type: float, default: 30%, description: by how much the table may be wrong about a harmless threat}
      horizon: {type: duration, default: 10m, description: how long a flood is expected to go on}

      flooded: {type: bool, derived: self.traffic_anomaly > 4}

      # The evidence. A reading counts only if the flood and one measure lasted all through it.
      since:
        type: float
        default: 0
        description: when the flood or the measure in force last changed
        after: [self.flooded, self.in_force]
        update: now
      steady: {type: bool, derived: now - self.since > 95% * self.window}
      misfits:
        type: list[float]
        description: for each threat, how badly it explains the readings. The bounds let a flood change its kind
        after: [self.flooded, self.loss]
        update: >
          [] if not self.flooded else self.misfits if not self.steady else
          [min(((self.loss - self.frailty * self.losses[threat.column]) / self.noise) ** 2 / 2, 12)
           + (min(self.misfits[threat.column] - min(self.misfits), 12) if len(self.misfits) == len(Threat) else 0)
           for threat in self.threats]
      lenient_misfits:
        type: list[float]
        description: >
          the same, but a harmless threat explains any loss within the `doubt` of the table, with or without `frailty`.
          An error in the table is the same in every reading, and would otherwise add up to a certainty
        after: [self.flooded, self.loss]
        update: >
          [] if not self.flooded else self.lenient_misfits if not self.steady else
          [min(((self.loss - self.losses[threat.column] * self.frailty if not threat.harmless else
                 max(0, self.loss - self.losses[threat.column] * max(1, self.frailty) / max(1 - self.doubt, 1%),
                     self.losses[threat.column] * min(1, self.frailty) / (1 + self.doubt) - self.loss))
                / self.noise) ** 2 / 2, 12)
           + (min(self.lenient_misfits[threat.column] - min(self.lenient_misfits), 12)
              if len(self.lenient_misfits) == len(Threat) else 0)
           for threat in self.threats]
      readings: {type: int, default: 0, after: self.loss, update: self.readings + 1 if self.steady else 0}
      mean_loss:
        type: float
        default: 0
        description: of about the last 10 readings that count
        after: self.loss
        update: self.mean_loss + (self.loss - self.mean_loss) / min(max(self.readings, 1), 10)
      weighed_at: {type: float, default: 0, after: self.loss, update: now if self.steady else 0}

      # A service may suffer more or less than the table says. Least squares on the readings find by how much.
      fitted:
        type: float
        default: 2
        description: the weight of the table and the readings so far. At 1e9, the table is never corrected
        after: self.loss
        update: self.fitted + self.table_loss ** 2 if self.flooded and self.steady and self.fitted < 20 else self.fitted
      frailty:
        type: float
        default: 1
        description: its losses over those of the table
        after: self.loss
        update: >
          self.frailty if not (self.flooded and self.steady) else
          min(max(self.frailty + self.table_loss * (self.loss - self.frailty * self.table_loss) / self.fitted, 0.2), 5)

      # The belief, by Bayes' rule. Each list has an entry for each threat.
      threats: {type: "list[Threat]", derived: "sorted(Threat, key=lambda threat: threat.column)"}
      losses:
        type: list[float]
        derived: self.in_force.losses if self.in_force else [threat.loss for threat in self.threats]
      first_odds:
        type: list[float]
        description: before any reading
        derived: >
          [threat.prior
           * (1 if not self.alarm else self.accuracy if self.alarm == threat
              else (1 - self.accuracy) / (len(Threat) - 1))
           for threat in self.threats]
      odds:
        type: list[float]
        derived: >
          self.first_odds if len(self.misfits) != len(Threat) else
          [self.first_odds[threat.column] * 2.71828 ** -self.misfits[threat.column] for threat in self.threats]
      lenient_odds:
        type: list[float]
        derived: >
          self.first_odds if len(self.lenient_misfits) != len(Threat) else
          [self.first_odds[threat.column] * 2.71828 ** -self.lenient_misfits[threat.column] for threat in self.threats]
      table_loss:
        type: float
        description: what the table expects now
        derived: sum(self.odds[threat.column] * self.losses[threat.column] for threat in Threat) / sum(self.odds)
      suspect: {type: Threat, derived: "max(Threat, key=lambda threat: self.odds[threat.column])"}
      hostile:
        type: bool
        description: the chance that it is harmless is below 0.1%, even if the table is wrong about that
        derived: >
          sum(self.lenient_odds[threat.column] for threat in Threat if threat.harmless) < 0.1% * sum(self.lenient_odds)

      # The last decision, and what it promises.
      ordered_at: {type: float, kind: desired, default: 0}
      decided_at: {type: float, kind: desired, default: 0}
      taken_for: {type: Threat | None, kind: desired}
      taken_for_hostile: {type: bool, kind: desired, default: false}
      loss_before: {type: float, kind: desired, default: 0}
      answered:
        type: bool
        description: >
          no threat is now three times as likely as the one that it was for, no measure has become allowed, and the
          loss is not still high a minute into its measure
        derived: >
          self.taken_for and 3 * self.odds[self.taken_for.column] > max(self.odds)
          and (self.taken_for_hostile or not self.hostile)
          and not (self.in_force == self.measure and self.mean_loss > 20%
                   and self.weighed_at >= max(self.decided_at, self.since) + 1m)
      waiting:
        type: duration
        description: from the decision until its measure works
        derived: >
          max(0, (self.since if self.in_force == self.measure else self.ordered_at + self.measure.delay)
              - self.decided_at)
      loss_after:
        type: float
        description: under that measure, as read if there is a reading and as expected if not
        derived: >
          self.mean_loss if self.in_force == self.measure and self.weighed_at > max(self.decided_at, self.since)
          else self.frailty / sum(self.odds)
          * sum(self.odds[threat.column] * self.measure.losses[threat.column] for threat in Threat)
      outlook:
        type: duration
        description: the outage over the horizon
        derived: self.waiting * self.loss_before + max(0, self.horizon - self.waiting) * self.loss_after

  # These figures are invented. Put your own in their place.
  objects:
    Threat:
      volumetric: {column: 0, loss: 0.9}
      syn-flood: {column: 1, loss: 0.9}
      bots: {column: 2, loss: 0.7}
      crowd: {column: 3, loss: 0.3, harmless: true}
    Measure:
      rate-limit: {delay: 5s, losses: [0.6, 0.6, 0.5, 0.4]}
      block: {delay: 10s, losses: [0.85, 0.85, 0.1, 0.6], drastic: true}
      syn-cookies: {delay: 5s, losses: [0.9, 0.02, 0.7, 0.3]}
      scrub: {delay: 90s, losses: [0.05, 0.1, 0.3, 0.35]}
      scale-out: {delay: 60s, losses: [0.8, 0.6, 0.3, 0]}

  actions:
    take:
      description: Order a measure in the place of any other, or stay with it.
      params: {service: Service, measure: Measure}
      set:
        service.measure: measure
        service.ordered_at: service.ordered_at if service.measure == measure else now
        service.decided_at: now
        service.taken_for: service.suspect
        service.taken_for_hostile: service.hostile
        service.loss_before: service.frailty * service.table_loss
    lift:
      params: {service: Service}
      set:
        service.measure: None
        service.taken_for: None

  tasks:
    answer:
      params: {service: Service}
      methods:
        protect:
          choose: {measure: Measure}
          where: measure not in service.lacks and (service.hostile or not measure.drastic)
          do:
            - take(service, measure)
