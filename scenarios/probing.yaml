# Twelve switches, three of which carry traffic that wanders. Every constant is invented.
apiVersion: cmape/v1
kind: Scenario
metadata: {name: probing}
spec:
  uses: [probing]
  duration: 1h
  objects:
    Probe:
      s01: &switch {rate: 1 Gbit/s, jitter: 1%}
      s02: *switch
      s03: *switch
      s04: *switch
      s05: *switch
      s06: *switch
      s07: *switch
      s08: *switch
      s09: *switch
      s10: *switch
      s11: *switch
      s12: *switch
  events:
    - {at: 0s, for: {probe: Probe}, set: {entries: "2 * integer(50, 200)"}}
    # All tables are halved, doubled or left as they were at first, for five minutes.
    - {every: 5m, for: {channel: Channel}, set: {crowding: "pick([0.5, 1, 2])"}}
    - {every: 5m, for: {probe: Probe}, set: {entries: "int(probe.entries * Channel['control'].crowding)"}, lasting: 5m}
    - &unsettle {at: 0s, choose: {probe: Probe}, where: probe.jitter < 10%, set: {jitter: 10%}, lasting: 10m}
    - *unsettle
    - *unsettle
    - &again {every: 10m, choose: {probe: Probe}, where: probe.jitter < 10%, set: {jitter: 10%}, lasting: 10m}
    - *again
    - *again
    - every: 1s
      for: {probe: Probe}
      set:
        rate: 1G * (probe.rate / 1G) ** 0.98 * 2.718282 ** normal(0, probe.jitter)
  faults:
    - {kind: unobserved, attribute: Probe.jitter}
    - {kind: unobserved, attribute: Channel.crowding}
