# Each flow has three backup tunnels, and the runbook prefers the shortest. A link that looks healthy drops traffic.
apiVersion: cmape/v1
kind: Domain
metadata: {name: tunnels}
spec:
  uses: [routing]
  types:
    Tunnel: {flow: Flow, rank: int, path: Path}
    Flow:
      loss: {type: float, default: 0, description: the share of its probes that are lost}
      queueing: {type: duration, default: 0, description: how much more or less delay than usual its probes see}
  actions:
    switch_to:
      params: {flow: Flow, tunnel: Tunnel}
      when: fits(flow, [tunnel.path], inf)
      set:
        flow.paths: "[tunnel.path]"
        flow.home: home_after(flow, [tunnel.path])
        flow.loss: 0
        flow.queueing: 0
      cost: 1000 * sum(link.delay for link in tunnel.path.links)
  tasks:
    protect:
      params: {flow: Flow}
      methods:
        first:
          choose: &any_tunnel {tunnel: Tunnel}
          where: tunnel.flow == flow and tunnel.rank == 1
          features: &its_links [tunnel.path.links]
          do: &switch ["switch_to(flow, tunnel)"]
        second: {choose: *any_tunnel, where: tunnel.flow == flow and tunnel.rank == 2, features: *its_links, do: *switch}
        third: {choose: *any_tunnel, where: tunnel.flow == flow and tunnel.rank == 3, features: *its_links, do: *switch}
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: flows-protected}
spec:
  for: {flow: Flow}
  ensure: flow.connected
  by: protect(flow)
  strategy: 1P2L
  learn:
    observe: [flow]
    # Being connected, less one for each millisecond of delay and for each percent of loss.
    reward: (50 if flow.connected else 0) - plan.cost - 1000 * flow.queueing - 100 * flow.loss
    after: 5s
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: flows-home}
spec:
  for: {flow: Flow}
  where: flow.home
  ensure: not all(link.alive for path in flow.home for link in path.links)
  by: reroute(flow, flow.home)
---
apiVersion: cmape/v1
kind: Guard
metadata: {name: stay-connected}
spec:
  for: {flow: Flow}
  never: old(flow.connected) and not flow.connected
---
apiVersion: cmape/v1
kind: Config
metadata: {name: rerouting}
spec:
  backend: {type: simulated, scenario: lossy.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  reconcile_every: 1d
  objects:
    Tunnel:
      news-1:
        flow: news
        rank: 1
        path:
          nodes: [Seattle, Palo-Alto, Salt-Lake-City, Ann-Arbor, Princeton]
          links: [Palo-Alto-Seattle, Palo-Alto-Salt-Lake-City, Ann-Arbor-Salt-Lake-City, Ann-Arbor-Princeton]
          share: 1
      news-2:
        flow: news
        rank: 2
        path:
          nodes: [Seattle, Palo-Alto, Salt-Lake-City, Boulder, Lincoln, Urbana-Champaign, Pittsburgh, Princeton]
          links: [Palo-Alto-Seattle, Palo-Alto-Salt-Lake-City, Boulder-Salt-Lake-City, Boulder-Lincoln,
                  Urbana-Champaign-Lincoln, Urbana-Champaign-Pittsburgh, Princeton-Pittsburgh]
          share: 1
      news-3:
        flow: news
        rank: 3
        path:
          nodes: [Seattle, San-Diego, Houston, Washington, Princeton]
          links: [San-Diego-Seattle, San-Diego-Houston, Washington-Houston, Washington-Princeton]
          share: 1
      voice-1:
        flow: voice
        rank: 1
        path:
          nodes: [San-Diego, Palo-Alto, Salt-Lake-City, Ann-Arbor, Ithaca, Washington]
          links: [Palo-Alto-San-Diego, Palo-Alto-Salt-Lake-City, Ann-Arbor-Salt-Lake-City, Ann-Arbor-Ithaca,
                  Washington-Ithaca]
          share: 1
      voice-2:
        flow: voice
        rank: 2
        path:
          nodes: [San-Diego, Palo-Alto, Salt-Lake-City, Boulder, Houston, Washington]
          links: [Palo-Alto-San-Diego, Palo-Alto-Salt-Lake-City, Boulder-Salt-Lake-City, Boulder-Houston,
                  Washington-Houston]
          share: 1
      voice-3:
        flow: voice
        rank: 3
        path:
          nodes: [San-Diego, Seattle, Urbana-Champaign, Pittsburgh, Princeton, Washington]
          links: [San-Diego-Seattle, Urbana-Champaign-Seattle, Urbana-Champaign-Pittsburgh, Princeton-Pittsburgh,
                  Washington-Princeton]
          share: 1
      games-1:
        flow: games
        rank: 1
        path:
          nodes: [Palo-Alto, Seattle, Urbana-Champaign, Pittsburgh]
          links: [Palo-Alto-Seattle, Urbana-Champaign-Seattle, Urbana-Champaign-Pittsburgh]
          share: 1
      games-2:
        flow: games
        rank: 2
        path:
          nodes: [Palo-Alto, San-Diego, Houston, Atlanta, Pittsburgh]
          links: [Palo-Alto-San-Diego, San-Diego-Houston, Atlanta-Houston, Atlanta-Pittsburgh]
          share: 1
      games-3:
        flow: games
        rank: 3
        path:
          nodes: [Palo-Alto, San-Diego, Houston, Washington, Princeton, Pittsburgh]
          links: [Palo-Alto-San-Diego, San-Diego-Houston, Washington-Houston, Washington-Princeton,
                  Princeton-Pittsburgh]
          share: 1
