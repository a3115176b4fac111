apiVersion: cmape/v1
kind: Scenario
metadata:
  name: ospf
spec:
  topology:
    forwarding: igp
    capacity: 10G
    links:                            # `weight` is the OSPF cost that the routers are to have
      - {name: A-B, between: [A, B], weight: 10}
      - {name: B-C, between: [B, C], weight: 10}
      - {name: C-D, between: [C, D], weight: 15}
      - {name: D-A, between: [D, A], weight: 15}
  # With demands, as a list or as {file: demands.csv}, the weights are optimised too.
  flows: []
