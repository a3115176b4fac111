apiVersion: cmape/v1
kind: Scenario
metadata:
  name: scheduling-tree
  description: The tree of Kwon et al. (2023). Six flows meet at its root, which takes three times as long as they send.
spec:
  uses: [scheduling]
  duration: 12m
  topology:
    capacity: 1 Gbit/s
    links:
      - {between: [s0, s2]}
      - {between: [s1, s3]}
      - {between: [s2, s4]}
      - {between: [s3, s4]}
      - {between: [s4, s5]}
  flows:
    - {name: f0, from: s0, to: s5, rate: 500 Mbit/s}
    - {name: f1, from: s0, to: s5, rate: 500 Mbit/s}
    - {name: f2, from: s1, to: s5, rate: 500 Mbit/s}
    - {name: f3, from: s1, to: s5, rate: 500 Mbit/s}
    - {name: f4, from: s2, to: s5, rate: 500 Mbit/s}
    - {name: f5, from: s3, to: s5, rate: 500 Mbit/s}
