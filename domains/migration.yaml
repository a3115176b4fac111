apiVersion: cmape/v1
kind: Domain
metadata:
  name: migration
  description: Ways to move all switches to another controller, and the requests that each loses. The constants are invented.
spec:
  types:
    # Loads are requests a second.
    Controller:
      running: bool = false
      capacity: {type: float, description: it drops what comes above this}
      boot: duration = 30s
      reconnect: {type: duration, default: 5s, description: for switches to find it after a cold start}
      cache: {type: float, default: 4000, description: "of a batch's load, a second of what is above this misses its cache"}
      load: {type: float, derived: sum(switch.load for switch in Switch if switch.controller == self)}
    Switch:
      controller: Controller
      load: float
      buffer: {type: float, default: 250, description: the requests that it can keep while it is paused}
    Migration:
      source: Controller
      target: Controller
      per_batch: {type: duration, default: 0.5s, description: to hand over a batch}
      per_switch: {type: duration, default: 0.1s, description: and for each switch in it}
      overlap: {type: duration, default: 3s, description: what a soft handover takes longer}
      # What it has come to so far. The actions' effects are the physics, of the simulated network and the twin alike.
      seconds: float = 0
      lost: float = 0
      busy_until: float = 0
      cost: {type: float, derived: self.seconds / 60 + self.lost / 5000}
      boot_cost: {type: float, default: 0, description: "the cost when the target was up, before any switch had moved"}
      left:
        type: list[Switch]
        description: busiest first
        derived: "sorted([s for s in Switch if s.controller == self.source], key=lambda s: -s.load)"

  gauges:
    migration_switches_left: sum(len(m.left) for m in Migration)
    migration_lost_requests: sum(m.lost for m in Migration)
    migration_seconds: sum(m.seconds for m in Migration)

  actions:
    restart:
      description: Stop the source, and boot the target in its place.
      params: {m: Migration}
      set:
        m.source.running: false
        m.target.running: true
        m.seconds: m.seconds + m.target.boot + m.target.reconnect
        m.busy_until: now + m.target.boot + m.target.reconnect
        m.lost: m.lost + m.source.load * (m.target.boot + m.target.reconnect)
    start:
      params: {m: Migration}
      when: not m.target.running
      set:
        m.target.running: true
        m.seconds: m.seconds + m.target.boot
        m.busy_until: now + m.target.boot
        m.lost: m.lost + max(0, m.source.load - m.source.capacity) * m.target.boot
    begin:
      params: {m: Migration}
      when: m.target.running
      set: {m.boot_cost: m.cost}
    pause:
      description: A hard handover. The batch has no controller meanwhile.
      params: &batch {m: Migration, batch: "list[Switch]"}
      set:
        m.seconds: m.seconds + m.per_batch + m.per_switch * len(batch)
        m.busy_until: now + m.per_batch + m.per_switch * len(batch)
        m.lost: >
          m.lost + sum(
            sum(max(0, switch.load * time - switch.buffer) for switch in batch)
            + max(0, m.source.load - load - m.source.capacity) * time + max(0, load - m.target.cache)
            for time in [m.per_batch + m.per_switch * len(batch)] for load in [sum(switch.load for switch in batch)])
    share:
      description: A soft handover. The source goes on serving the batch meanwhile.
      params: *batch
      set:
        m.seconds: m.seconds + m.per_batch + m.per_switch * len(batch) + m.overlap
        m.busy_until: now + m.per_batch + m.per_switch * len(batch) + m.overlap
        m.lost: >
          m.lost + max(0, sum(switch.load for switch in batch) - m.target.cache)
          + max(0, m.source.load - m.source.capacity) * (m.per_batch + m.per_switch * len(batch) + m.overlap)
    assign:
      params: {switch: Switch, controller: Controller}
      when: controller.running
      set: {switch.controller: controller}
    stop:
      params: {controller: Controller}
      when: not any(switch.controller == controller for switch in Switch)
      set: {controller.running: false}

  tasks:
    migrate:
      params: {m: Migration}
      methods:
        hard:
          when: &room >
            m.target != m.source and m.target.capacity - m.target.load >= min(m.source.load, m.source.capacity)
          choose: &sizes {size: "[1, 2, 5, 10, 20]"}
          do: in_batches(m, size, false)
        soft:
          when: *room
          choose: *sizes
          do: in_batches(m, size, true)
        cold:
          when: *room
          do: ["restart(m)", "take_over(m, m.left)"]

    in_batches:
      params: {m: Migration, size: int, soft: bool}
      methods:
        boot_first:
          do:
            - boot(m)
            - begin(m)
            - move_all(m, size, soft)
            - stop(m.source)
    boot:
      params: {m: Migration}
      goal: m.target.running
      methods:
        start: {do: [start(m), &done {wait: now >= m.busy_until, within: 10m}]}
    move_all:
      params: {m: Migration, size: int, soft: bool}
      goal: not m.left
      methods:
        busiest_first:
          do: ["hand_over(m, m.left[:size], soft)", "move_all(m, size, soft)"]
    hand_over:
      params: {m: Migration, batch: "list[Switch]", soft: bool}
      methods:
        hard: {when: not soft, do: ["pause(m, batch)", "take_over(m, batch)"]}
        soft: {when: soft, do: ["share(m, batch)", "take_over(m, batch)"]}
    take_over:
      params: *batch
      methods:
        when_ready:
          do:
            - *done
            - for: {switch: batch}
              do: assign(switch, m.target)
