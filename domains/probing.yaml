apiVersion: cmape/v1
kind: Domain
metadata:
  name: probing
  description: Shares the control channel's budget among the probes, by how fast their readings go stale.
spec:
  uses: [probing]
  types:
    Probe:
      jitter: {type: float, default: 0, description: in a simulation; how far its rate truly wanders in a second}
    Channel:
      crowding: {type: float, default: 1, description: in a simulation; how full the switches' tables are}
      intervals: {type: "list[duration]", kind: desired, description: those that a probe may be given}
      fill: {type: float, kind: desired, default: 97%, description: the share of the budget to plan for}
      review_every: {type: duration, kind: desired, default: 10s}
      reviewed_at: {type: float, kind: desired, default: 0}
      reviewed_entries: {type: int, kind: desired, default: 0}
      entries: {type: int, derived: sum(probe.entries for probe in Probe)}
  objects:
    Channel:
      control: {budget: 800 kbit/s, intervals: [1s, 2s, 3s, 4s, 5s, 6s, 7s, 8s, 9s, 10s]}
  actions:
    poll_every:
      params: {probe: Probe, interval: duration}
      set: {probe.interval: interval}
      cost: 0
    review:
      description: Its cost makes the planner alone trust `entry_bits`.
      params: {channel: Channel, scale: float}
      set: {channel.reviewed_at: now, channel.reviewed_entries: channel.entries}
      cost: abs(scale - 1)
  tasks:
    share_budget:
      description: Entries may be larger or smaller than `entry_bits` says, so there are plans for fewer and more.
      params: {channel: Channel}
      methods:
        as_believed:
          do: spend(channel, 100%)
        less:
          choose: {scale: "[90%, 75%, 60%]"}
          do: spend(channel, scale)
        more:
          choose: {scale: "[110%, 125%, 150%]"}
          do: spend(channel, scale)
    spend:
      params: {channel: Channel, scale: float}
      methods:
        by_volatility:
          do:
            - for:
                pace: paces(scale * channel.fill * channel.budget / channel.entry_bits, channel.intervals)
              where: pace.interval != pace.probe.interval
              do: poll_every(pace.probe, pace.interval)
            - review(channel, scale)
