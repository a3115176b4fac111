apiVersion: cmape/v1
kind: Scenario
metadata:
  name: navigation-differentiate
  description: Differentiate. Small flows do best on the loaded link to Seattle, and large ones round it.
spec:
  uses: [navigation]
  duration: 5m
  # Abilene, with the lengths of SNDlib's graph at 5 us a kilometre.
  topology:
    capacity: 10 Gbit/s
    links:
      - {between: [ATM, ATL], delay: 660us}
      - {between: [ATL, HOU], delay: 5395us}
      - {between: [ATL, IND], delay: 2950us}
      - {between: [ATL, WAS], delay: 4495us}
      - {between: [CHI, IND], delay: 1295us}
      - {between: [CHI, NYC], delay: 5725us}
      - {between: [DEN, KSC], delay: 3720us}
      - {between: [DEN, SNV], delay: 7570us}
      - {between: [DEN, SEA], delay: 7855us}
      - {between: [HOU, KSC], delay: 5135us}
      - {between: [HOU, LAX], delay: 10970us}
      - {between: [IND, KSC], delay: 4510us}
      - {between: [LAX, SNV], delay: 2520us}
      - {between: [NYC, WAS], delay: 1675us}
      - {between: [SNV, SEA], delay: 5680us}
  flows:
    - {name: north, from: SNV, to: SEA, rate: 9 Gbit/s}
    - {name: south, from: SEA, to: SNV, rate: 9 Gbit/s}
  objects:
    Sender:
      oregon-gigaport: {source: SNV, target: SEA, bytes: 100k}
      pacific-wave-2: {source: LAX, target: SEA, bytes: 100M}
  events:
    - {every: 1s, choose: {sender: Sender}, set: {sent: sender.sent + 1}}
