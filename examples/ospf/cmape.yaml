# An ISP's OSPF routers, their counters in Prometheus, and no traffic matrix. docs/external.md walks through it.
apiVersion: cmape/v1
kind: Config
metadata:
  name: ospf
spec:
  mode: shadow                        # read what it would do with `cmape changes`; then `approve`, then `auto`
  domains: [domain.yaml]
  policies: [policy.yaml]
  objects:
    Link:
      A-B: {interface_a: eth1, interface_b: eth1}
      B-C: {interface_a: eth2, interface_b: eth1}
      C-D: {interface_a: eth2, interface_b: eth1}
      D-A: {interface_a: eth2, interface_b: eth2}
  backend:
    type: external
    scenario: network.yaml
    query_every: 10s
    lag: 15s                          # Prometheus's scrape_interval
    servers:
      prometheus: {url: "http://127.0.0.1:9090"}
      tickets:
        url: http://127.0.0.1:8081
        headers:
          Authorization: {prefix: "Bearer ", env: TICKETS_TOKEN}

    # node_exporter on each router, scraped with a label `router`.
    queries:
      Link.sent_ab:
        # The higher of the mean and the latest rate: beside a gap in the scrapes, `rate` alone is far too low.
        query: &sent >
          8 * (rate(node_network_transmit_bytes_total[1m]) > irate(node_network_transmit_bytes_total[1m])
          or irate(node_network_transmit_bytes_total[1m]))
        labels: &end_a {router: "${self.a}", device: "${self.interface_a}"}
      Link.sent_ba:
        query: *sent
        labels: &end_b {router: "${self.b}", device: "${self.interface_b}"}
      Link.errors_a:
        query: &errors rate(node_network_receive_errs_total[1m])
        labels: *end_a
      Link.errors_b: {query: *errors, labels: *end_b}
      Link.up: {query: node_network_up, labels: *end_a}

    # Each router's sockets are in /run/frr/NAME, as when FRR runs in network namespaces or containers on this host.
    state:
      Link:
        - do:
            run: [vtysh, --vty_socket, "/run/frr/${self.a}", -c, configure,
                  -c, "interface ${self.interface_a}", -c, "ip ospf cost ${self.metric}"]
          check:
            run: [vtysh, --vty_socket, "/run/frr/${self.a}", -c, "show ip ospf interface ${self.interface_a} json"]
            field: interfaces.${self.interface_a}.cost
            equals: ${self.metric}
        - do:
            run: [vtysh, --vty_socket, "/run/frr/${self.b}", -c, configure,
                  -c, "interface ${self.interface_b}", -c, "ip ospf cost ${self.metric}"]
          check:
            run: [vtysh, --vty_socket, "/run/frr/${self.b}", -c, "show ip ospf interface ${self.interface_b} json"]
            field: interfaces.${self.interface_b}.cost
            equals: ${self.metric}

    actions:
      bounce:
        # One command, so that a daemon that stops cannot leave the interface shut.
        do:
          run: [vtysh, --vty_socket, "/run/frr/${link.a}", -c, configure,
                -c, "interface ${link.interface_a}", -c, shutdown, -c, no shutdown]
        check:
          run: [vtysh, --vty_socket, "/run/frr/${link.a}", -c, "show interface ${link.interface_a} json"]
          field: ${link.interface_a}.administrativeStatus
          equals: up
        undo:
          run: [vtysh, --vty_socket, "/run/frr/${link.a}", -c, configure,
                -c, "interface ${link.interface_a}", -c, no shutdown]
      open_ticket:
        do:
          server: tickets
          post: /tickets
          json:
            title: Link ${link} has errors
            ends: ["${link.a} ${link.interface_a}", "${link.b} ${link.interface_b}"]
            errors_a_second: ${link.errors}
            drained: ${link.costed_out}
