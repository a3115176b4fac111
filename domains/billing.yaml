apiVersion: cmape/v1
kind: Domain
metadata:
  name: billing
  description: Tariffs for the traffic of slices, and the ways to recommend one. The prices are invented.
spec:
  uses: [slicing, billing]

  objects:
    Billing:
      # A period is a calendar month, a sample an hour, and prices are for 1 Mbit/s over an hour.
      standard: {tariff: on-demand, currency: credits, decimals: 2}
    TrafficTariff:
      on-demand: {price: 1}
      commit-50: &commitment {commit: 50%, commit_price: 0.6, price: 1.3}
      commit-75: {<<: *commitment, commit: 75%}
      commit-100: {<<: *commitment, commit: 100%}
      commit-125: {<<: *commitment, commit: 125%}
      commit-150: {<<: *commitment, commit: 150%}
      burstable: {percentile: 95%, percentile_price: 0.75, price: 0.2}
    # A contract is named TENANT/SLICE or TENANT, and "*" stands for each tenant that has none:
    # Contract:
    #   acme: {tariff: commit-100}
    #   "*": {follow_advice: true}

  actions:
    advise:
      params: {subscription: Subscription, tariff: TrafficTariff}
      set:
        subscription.advice: tariff
        subscription.advised: subscription.reviews
        subscription.saving: expected_saving(subscription, tariff)
      cost: 1 - expected_saving(subscription, tariff)

  tasks:
    recommend:
      description: The planner proposes the best tariff of each kind, and the learner picks the kind.
      params: {subscription: Subscription}
      methods:
        by_use: &a_tariff
          choose: {tariff: TrafficTariff}
          where: tariff.commit == 0 and tariff.percentile_price == 0
          features: []
          do: advise(subscription, tariff)
        commit_below_mean: {<<: *a_tariff, where: 0 < tariff.commit < 90%}
        commit_to_mean: {<<: *a_tariff, where: 90% <= tariff.commit <= 110%}
        commit_above_mean: {<<: *a_tariff, where: tariff.commit > 110%}
        by_percentile:
          <<: *a_tariff
          description: A few more bursts can multiply such a bill, so it must promise clearly more than the others.
          where: >
            tariff.commit == 0 and tariff.percentile_price > 0
            and all(expected_saving(subscription, tariff) >= expected_saving(subscription, other) + 15%
                    for other in TrafficTariff if other.percentile_price == 0)
