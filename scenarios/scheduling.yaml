apiVersion: cmape/v1
kind: Scenario
metadata:
  name: scheduling
  description: The 3x3 grid of Kwon et al. (2023). Eight flows at half a link's rate fill each link that two share.
spec:
  uses: [scheduling]
  duration: 12m
  topology:
    capacity: 1 Gbit/s
    links:
      - {name: s1-s2, between: [s1, s2]}
      - {name: s2-s3, between: [s2, s3]}
      - {name: s4-s5, between: [s4, s5]}
      - {name: s5-s6, between: [s5, s6]}
      - {name: s7-s8, between: [s7, s8]}
      - {name: s8-s9, between: [s8, s9]}
      - {name: s1-s4, between: [s1, s4]}
      - {name: s4-s7, between: [s4, s7]}
      - {name: s2-s5, between: [s2, s5]}
      - {name: s5-s8, between: [s5, s8]}
      - {name: s3-s6, between: [s3, s6]}
      - {name: s6-s9, between: [s6, s9]}
  flows:
    - {name: f1, from: s1, to: s9, rate: 500 Mbit/s, via: [s1-s2, s2-s5, s5-s6, s6-s9]}
    - {name: f2, from: s4, to: s2, rate: 500 Mbit/s, via: [s1-s4, s1-s2]}
    - {name: f3, from: s4, to: s8, rate: 500 Mbit/s, via: [s4-s7, s7-s8]}
    - {name: f4, from: s7, to: s3, rate: 500 Mbit/s, via: [s7-s8, s5-s8, s5-s6, s3-s6]}
    - {name: f5, from: s3, to: s7, rate: 500 Mbit/s, via: [s2-s3, s2-s5, s4-s5, s4-s7]}
    - {name: f6, from: s6, to: s2, rate: 500 Mbit/s, via: [s3-s6, s2-s3]}
    - {name: f7, from: s6, to: s8, rate: 500 Mbit/s, via: [s6-s9, s8-s9]}
    - {name: f8, from: s9, to: s1, rate: 500 Mbit/s, via: [s8-s9, s5-s8, s4-s5, s1-s4]}
  objects:
    # Two flows end at each of these, and share its exit.
    Node:
      s2: {exit_capacity: 1 Gbit/s}
      s8: {exit_capacity: 1 Gbit/s}
