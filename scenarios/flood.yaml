# A shop meets a flood of 10 minutes every quarter of an hour. All constants are invented.
apiVersion: cmape/v1
kind: Scenario
metadata: {name: flood}
spec:
  uses: [flood, flood-attacks]
  duration: 2h
  objects:
    Service:
      shop: {traffic: 600 Mbit/s}
    Target:
      shop: {service: shop, mean_traffic: 1 Gbit/s}
    # One surge fits all, so the traffic tells nothing of the kind.
    Attack:
      first: {threat: syn-flood, begins: 2m, surge: 8}
      second: {threat: crowd, begins: 17m, surge: 8}
      third: {threat: bots, begins: 32m, surge: 8}
      fourth: {threat: volumetric, begins: 47m, surge: 8}
  events:
    # The loss is read as a noisy mean over the last 20 s, and then a flood may begin or end.
    - every: 20s
      for: {target: Target}
      set:
        target.service.loss: >
          (target.outage + target.loss * (elapsed() - target.counted_at) - target.outage_read) / 20s + normal(0, 0.1)
          if target.attack else 0
        target.outage: &outage target.outage + target.loss * (elapsed() - target.counted_at)
        target.outage_read: *outage
        target.counted_at: elapsed()
        target.attack: >
          min([attack for attack in Attack if 0 <= elapsed() - elapsed() // 1h * 1h - attack.begins < 10m],
              key=lambda attack: attack.begins, default=None)
    # Traffic is 40% below its mean at midnight and 40% above at noon. The alarm is wrong about one flood in five.
    - every: 20s
      for: {target: Target}
      set:
        target.service.traffic: >
          target.mean_traffic * (1.4 - 1.6 * abs(elapsed() / 24h - elapsed() // 24h - 0.5)) * lognormal(1, 0.05)
          * (target.attack.surge if target.attack else 1)
        target.service.alarm: >
          None if not target.attack else target.service.alarm if target.service.alarm
          else target.attack.threat if chance(80%)
          else pick([other for other in Threat if other != target.attack.threat])
  hidden:
    # A measure comes into force after its delay, unless another has been ordered since.
    - action: take
      when: measure != old(service.measure)
      delay: measure.delay
      set:
        Target[service.name].outage: >
          Target[service.name].outage + Target[service.name].loss * (elapsed() - Target[service.name].counted_at)
        Target[service.name].counted_at: elapsed()
        service.in_force: >
          measure if service.measure == measure and now > service.ordered_at + 99% * measure.delay else service.in_force
    - action: lift
      set:
        service.in_force: None
