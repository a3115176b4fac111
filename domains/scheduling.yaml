apiVersion: cmape/v1
kind: Domain
metadata:
  name: scheduling
  description: For each window, install the packet scheduler that does best on the present traffic.
spec:
  uses: [scheduling]

  types:
    Fabric:
      window: {type: duration, kind: desired, default: 5m, description: how long a choice stands}
      review_at: {type: float, kind: desired, default: 0, description: when the present window ends}
    Scheduler:
      overhead: {type: float, kind: desired, default: 0, description: the slots that it must gain to be worth running}

  objects:
    Fabric:
      switches: {fairness: 10}
    Scheduler:
      fifo: {wait: 1}
      rr: {turn: 1}
      nat-ha: {age: 1}
      med-ha: {worst: 1}
      # Ties go to the longer way.
      least-slack: &least_slack {age: 1, links: 1.01}
      learned: {<<: *least_slack, rounds: 15, overhead: 0.005}
      learned-neighbours: {<<: *least_slack, rounds: 15, needs: neighbours, overhead: 0.01}
      rollouts: {<<: *least_slack, rounds: 15, futures: 32, needs: all, overhead: 0.02}

  actions:
    install:
      description: Give every port this scheduler, and begin a window.
      params: {fabric: Fabric, offer: Offer}
      set:
        fabric.scheduler: offer.scheduler
        fabric.weights: offer.weights
        fabric.windows: fabric.windows + 1
        fabric.review_at: now + max(fabric.window, 1s)
      cost: offer.cost + offer.scheduler.overhead

  tasks:
    schedule:
      params: {fabric: Fabric}
      methods:
        by_forecast:
          description: Try on the twin each scheduler that the switches see enough for.
          choose:
            offer: offers(fabric, [each for each in Scheduler if reach(each.needs) <= reach(fabric.sees)])
          order_by: offer.cost
          features: [offer.scheduler]
          do:
            - install(fabric, offer)
