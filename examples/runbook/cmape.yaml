# Alertmanager says that a service is down; cmape restarts it, fails it over, or tells a person, and learns which works.
apiVersion: cmape/v1
kind: Config
metadata:
  name: runbook
spec:
  mode: shadow                        # read what it would do with `cmape changes`; then `approve`, then `auto`
  domains: [domain.yaml]
  policies: [policy.yaml]
  api:
    tokens:
      alertmanager: {file: alertmanager.token, access: write}
  objects:
    Service:
      web: {}
      mail: {}
  backend:
    type: external
    servers:
      balancer:
        url: http://127.0.0.1:8080
        headers:
          Authorization: {prefix: "Bearer ", env: BALANCER_TOKEN}
      chat:
        url: {env: CHAT_WEBHOOK}      # the whole URL is a secret

    alerts:
      Service.healthy:
        alert: ServiceDown
        labels: {service: "${self}"}
        firing: false

    actions:
      restart:
        do:
          run: [systemctl, restart, --, "${service}"]
          timeout: 20s
        check:
          run: [systemctl, is-active, --, "${service}"]
      fail_over: []                   # `state` does it
      tell_a_person:
        do:
          server: chat
          post: /
          json:
            text: ${service} is down, and neither a restart nor a fail-over has helped.

    state:
      Service:
        do:
          server: balancer
          put: /pools/${self}
          json: {standby: "${self.on_standby}"}
        check:
          server: balancer
          get: /pools/${self}
          field: standby
          equals: ${self.on_standby}
