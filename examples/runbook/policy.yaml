apiVersion: cmape/v1
kind: Intent
metadata:
  name: services-healthy
spec:
  for: {service: Service}
  ensure: service.healthy
  by: heal(service)
  attempts: 2
  otherwise: tell_a_person(service)
  strategy: 1P2L
  learn:
    observe: [service.name]           # what works for one service may not for another
    reward: (10 if service.healthy else 0) - plan.cost
