# For `cmape lab`: a flood fills the only link to a server, and a meter on the first switch gives a call its room back.
apiVersion: cmape/v1
kind: Scenario
metadata: {name: flood-switches}
spec:
  uses: [flood-switches]
  duration: 40s
  topology:
    links:
      - {name: outside-core, between: [outside, core], capacity: 10 Mbit/s}
      - {name: office-core, between: [office, core], capacity: 10 Mbit/s}
      - {name: core-server, between: [core, server], capacity: 2 Mbit/s}
  flows:
    - {name: call, from: office, to: server, rate: 1.2 Mbit/s}
    - {name: visitors, from: outside, to: server, rate: 200 kbit/s}
  events:
    - {at: 4s, flow: visitors, set: {rate: 6 Mbit/s}, lasting: 20s}
