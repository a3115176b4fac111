apiVersion: cmape/v1
kind: Scenario
metadata:
  name: migration
  description: Twenty switches move to a larger controller, every three minutes under another load. It is all invented.
spec:
  uses: [migration]
  duration: 29m
  objects:
    Controller:
      old: {capacity: 10000, running: true}
      new: {capacity: 40000}
    Migration:
      upgrade: {source: old, target: new}
    Switch:
      s1: &switch {controller: old, load: 350}
      s2: *switch
      s3: *switch
      s4: *switch
      s5: *switch
      s6: *switch
      s7: *switch
      s8: *switch
      s9: *switch
      s10: *switch
      s11: *switch
      s12: *switch
      s13: *switch
      s14: *switch
      s15: *switch
      s16: *switch
      s17: *switch
      s18: *switch
      s19: *switch
      s20: *switch
  events:
    # Each switch draws its share. Then the shares are scaled to 3,000, 7,000 or 10,500 requests a second, in turn.
    - every: 3m
      for: {switch: Switch}
      set:
        load: lognormal(350, 0.5)
    - every: 3m
      from: 1s
      for:
        turn: "[int(elapsed() // 3m)]"
        total: "[[7000, 10500, 3000][turn - 3 * (turn // 3)] * uniform(0.9, 1.1)]"
        scale: "[total / sum(each.load for each in Switch)]"
        switch: Switch
      set:
        switch.load: scale * switch.load
        switch.controller: "'old'"
    - every: 3m
      from: 1s
      for: {m: Migration}
      set: {m.source.running: true, m.target.running: false, m.seconds: 0, m.lost: 0, m.boot_cost: 0}
