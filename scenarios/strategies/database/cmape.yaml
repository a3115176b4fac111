# No app and no Python. A database slows down; the runbook's figures for what each remedy achieves are too hopeful.
apiVersion: cmape/v1
kind: Config
metadata: {name: database}
spec:
  backend: {type: simulated, scenario: cmape.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  reconcile_every: 1h
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: database}
spec:
  types:
    Replica: {latency: duration, being_patched: bool = false}
    Database:
      slow: bool = false
      load: float = 0
      latency: duration = 20ms
      jitter: duration = 0
      reader: Replica | None
  actions:
    kill_queries:
      params: {db: Database}
      set: {db.slow: false, db.jitter: 0, db.latency: 40ms}
    restart:
      params: {db: Database}
      set: {db.slow: false, db.jitter: 0, db.latency: 20ms}
      cost: 2
    read_from:
      params: {db: Database, replica: Replica}
      set: {db.slow: false, db.jitter: 0, db.latency: replica.latency, db.reader: replica}
      cost: 3
    add_memory:
      params: {db: Database}
      set: {db.slow: false, db.jitter: 0, db.latency: 15ms}
      cost: 8
  tasks:
    speed_up:
      params: {db: Database}
      methods:
        kill: {do: kill_queries(db)}
        restart: {do: restart(db)}
        offload:
          choose: {replica: Replica}
          order_by: replica.latency
          do: read_from(db, replica)
        grow: {do: add_memory(db)}
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: databases-fast}
spec:
  for: {db: Database}
  ensure: not db.slow
  by: speed_up(db)
  minimize: cost + db.latency / 10ms
  strategy: 1P2L
  learn:
    observe: [db.load > 70%]
    reward: -plan.cost - (db.latency + db.jitter) / 10ms
    after: 5s
---
apiVersion: cmape/v1
kind: Guard
metadata: {name: leave-patching-alone}
spec:
  for: {db: Database}
  never: db.reader != None and db.reader.being_patched
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: database}
spec:
  duration: 6h
  objects:
    Replica:
      rack: {latency: 5ms, being_patched: true}
      campus: {latency: 25ms}
      region: {latency: 45ms}
    Database: {orders: {}, search: {}}
  events:
    - every: 1m
      choose: {db: Database}
      set:
        slow: true
        load: uniform(40%, 100%)
        latency: 200ms
        reader: None
    - every: 1m
      from: 2s
      for: {db: Database}
      set:
        jitter: normal(0, 3ms)
  hidden:
    # Killed queries are sent again, and under load a restart leaves the cache cold.
    - {action: kill_queries, chance: 60%, set: {latency: 150ms}}
    - action: restart
      when: db.load > 70%
      set:
        latency: uniform(80ms, 160ms)
