# The learner alone, after IPro (Castillo, Granville, Ordonez and Caicedo): it moves one interval for all switches
# by a second at a time. Nothing holds its polls to the budget.
apiVersion: cmape/v1
kind: Config
metadata: {name: ipro}
spec:
  domains: [ipro.yaml]
  policies: [ipro.yaml]
  objects:
    Channel:
      control: {enforced: false}
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: ipro}
spec:
  uses: [probing]
  types:
    Channel:
      interval: {type: duration, derived: max(probe.interval for probe in Probe)}
      load: {type: float, derived: self.asked / self.budget}
  tasks:
    adjust:
      params: {channel: Channel}
      methods:
        step:
          choose: {interval: "[channel.interval - 1s, channel.interval, channel.interval + 1s]"}
          where: interval in channel.intervals
          features: [interval - channel.interval]
          do:
            - {for: {probe: Probe}, do: "poll_every(probe, interval)"}
            - review(channel, 1)
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: one-interval}
spec:
  for: {channel: Channel}
  ensure: now < channel.reviewed_at + channel.review_every
  by: adjust(channel)
  strategy: learn
  learn:
    observe: [int(channel.interval), "min(int(5 * channel.load), 7)"]
    reward: -1 if channel.load > 1 else 2.718282 ** (-((channel.load - 0.9) / 0.3) ** 2 / 2)
    explore: 10%
    options: {rate: 0.1, discount: 0.8}
