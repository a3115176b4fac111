# Moves the Open vSwitch bridges of this host to another controller, and loses no packet. See docs/migration.md.
apiVersion: cmape/v1
kind: Config
metadata:
  name: migration
spec:
  mode: shadow                        # read what it would do with `cmape history`; then `approve` or `auto`
  domains: [domain.yaml]
  policies: [policy.yaml]
  objects:
    Controller:
      old: {address: "tcp:127.0.0.1:6653", successor: new}
      new: {address: "tcp:127.0.0.1:6654"}
    Bridge:
      s1: {datapath: 1, controller: old}
      s2: {datapath: 2, controller: old}
      s3: {datapath: 3, controller: old}
  backend:
    type: external
    query_every: 1s
    lag: 0s
    servers:
      new: {url: "http://127.0.0.1:8080"}     # the new controller's own API

    # A bridge never has no controller, since Open vSwitch would then empty its tables.
    actions:
      share:
        do: {run: [ovs-vsctl, --, set-controller, "${bridge}", "${present.address}", "${new.address}"]}
        # Any call that succeeds only once the new controller serves this bridge.
        check: {server: new, get: "/stats/desc/${bridge.datapath}", within: 20s}
        undo: {run: [ovs-vsctl, --, set-controller, "${bridge}", "${present.address}"]}
      leave_to:
        do: {run: [ovs-vsctl, --, set-controller, "${bridge}", "${controller.address}"]}
        check: {run: [ovs-vsctl, --, get-controller, "${bridge}"], equals: "${controller.address}"}
