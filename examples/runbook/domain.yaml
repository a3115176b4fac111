apiVersion: cmape/v1
kind: Domain
metadata:
  name: runbook
spec:
  types:
    Service:
      healthy: bool = true
      on_standby: {type: bool, kind: desired, default: false, description: the balancer sends to its second instance}

  actions:
    restart:
      params: {service: Service}
      set:
        service.healthy: true
      repeatable: true
    fail_over:
      description: Send to the other instance. If that does not help, it is undone.
      params: {service: Service}
      set:
        service.on_standby: not service.on_standby
        service.healthy: true
      cost: 3
    tell_a_person:
      params: {service: Service}
      repeatable: true

  tasks:
    heal:
      params: {service: Service}
      methods:
        by_restart:
          do:
            - restart(service)
            - &recovery {wait: service.healthy, within: 2m}
        by_failing_over:
          do:
            - fail_over(service)
            - *recovery
