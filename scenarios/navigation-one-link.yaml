apiVersion: cmape/v1
kind: Scenario
metadata:
  name: navigation-one-link
  description: Evade, with only the link from Indianapolis to Kansas City congested.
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
    - {name: west, from: IND, to: KSC, rate: 0}
    - {name: east, from: KSC, to: IND, rate: 0}
  objects:
    Sender:
      nysernet: {source: NYC, target: SEA, bytes: 10M}
  events:
    - {every: 1s, flow: west, set: {rate: 9 Gbit/s if chance(50%) else 0}}
    - {every: 1s, flow: east, set: {rate: 'Flow["west"].rate'}}
    - {every: 1s, for: {sender: Sender}, set: {sent: sender.sent + 1}}
