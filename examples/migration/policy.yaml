apiVersion: cmape/v1
kind: Intent
metadata:
  name: bridges-moved
  description: No bridge stays with a controller that has a successor.
spec:
  for: {bridge: Bridge}
  ensure: bridge.controller.successor == None
  by: hand_over(bridge)
  attempts: 3
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: few-at-a-time
  description: The new controller's cache is cold, so it gets two bridges at a time.
spec:
  never: sum(bridge.second != None for bridge in Bridge) > 2
