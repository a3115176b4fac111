apiVersion: cmape/v1
kind: Domain
metadata:
  name: handover
  description: Give a bridge its new controller before the old one is taken away.
spec:
  types:
    Controller:
      address: str
      successor: {type: Controller | None, description: where its bridges are to go}
    Bridge:
      datapath: int
      controller: {type: Controller, kind: desired}
      second: {type: Controller | None, kind: desired, description: it is connected to this one too}

  gauges:
    bridges_left: sum(bridge.controller.successor != None for bridge in Bridge)

  actions:
    share:
      params: {bridge: Bridge, present: Controller, new: Controller}
      when: bridge.controller == present and bridge.second == None
      set: {bridge.second: new}
      undo: leave_to(bridge, present)
    leave_to:
      params: {bridge: Bridge, controller: Controller}
      set: {bridge.controller: controller, bridge.second: None}

  tasks:
    hand_over:
      params: {bridge: Bridge}
      methods:
        softly:
          choose: {new: Controller}
          where: new == bridge.controller.successor
          do:
            - share(bridge, bridge.controller, new)
            # The old controller answers what was sent to it alone, while the new one sees the traffic.
            - {wait: bridge.second == new, within: 10s, hold: 5s}
            - leave_to(bridge, new)
