apiVersion: cmape/v1
kind: Intent
metadata:
  name: tariffs-advised
  description: Each slice has a recommended tariff, once it has a sample of traffic and again after each period.
spec:
  for: {subscription: Subscription}
  ensure: subscription.advice != None and subscription.advised == subscription.reviews
  by: recommend(subscription)
  # Advice touches no network, so it needs no approval.
  mode: auto
  priority: -10
  strategy: 1P2L
  learn:
    # The planner tells slices apart by their traffic. What it gets wrong about a tariff holds for every type.
    observe: [subscription.samples < 24]
    explore: 2%
    # The next review writes what the advice saved, followed or not. The reward is read then, before the next advice.
    reward: subscription.saving
    after: 100d
    # A burst is rare and costly, so many rewards must be averaged.
    options: {rate: 0.002}
