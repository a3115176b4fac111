apiVersion: cmape/v1
kind: Scenario
metadata: {name: bench, description: The paper's fat tree. The study writes each case onto it.}
spec:
  uses: [erasure-repair]
  topology: {name: fat-tree/8, capacity: 1 Gbit/s}
  flows: []
