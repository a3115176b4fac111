apiVersion: cmape/v1
kind: Domain
metadata:
  name: navigation
  description: Give each sender the steering under which its flows finish soonest, by what earlier flows met.
spec:
  uses: [navigation]

  types:
    Sender:
      breadth: {type: int, kind: desired, default: 16, description: how many routes its flows choose among}
      optimism:
        type: float
        kind: desired
        default: 1
        description: a port that was read n times counts as idle another optimism * (1 + sqrt(n)) times
      tolerance: {type: float, kind: desired, default: 0.1%, description: the least gain that is worth a new steering}
      routes:
        type: list[Path]
        description: its live routes, which keep off drains unless there is no other way
        derived: >
          routes(self, self.breadth, false) if routes(self, self.breadth, false) else routes(self, self.breadth, true)
      well_steered:
        type: bool
        description: its steering has its present routes, and no other choices among them promise much more
        derived: >
          self.steering != None and self.steering.routes == self.routes
          and expected_completion(self, self.steering, self.optimism) <= (1 + max(self.tolerance, 0))
          * expected_completion(self, best_steering(self, self.routes, self.optimism), self.optimism)

  actions:
    install_steering:
      description: Plan the switches' choices from the map and the tallies, and hand them out.
      params: {sender: Sender}
      when: sender.routes
      set:
        sender.steering: best_steering(sender, sender.routes, sender.optimism)

  tasks:
    navigate:
      params: {sender: Sender}
      goal: sender.well_steered
      methods:
        by_planning:
          do: install_steering(sender)
