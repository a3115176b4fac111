apiVersion: cmape/v1
kind: Domain
metadata:
  name: routing
  description: Recover flows, relieve links, balance the network, drain, and bring traffic back.
spec:
  uses: [routing]

  types:
    Flow:
      delay:
        type: duration
        description: that of its slowest path; 0 if it has none
        derived: max([sum(link.delay for link in path.links) for path in self.paths], default=0)
      # No link that the flow adds to may reach the load at which relief starts, or the two would undo each other.
      can_return:
        type: bool
        description: it is away from home, and home is usable and has room to spare
        derived: >
          self.home and self.connected and rise(self, self.home) <= 89%
          and all(now >= link.usable_from for path in self.home for link in path.links)
          and not any(node.drained for path in self.home for node in path.nodes[1:-1])
          and fits(self, self.home, inf) and may_take(self, self.home)
          and (rise(self, self.home) <= 80% or peak(self, self.home) <= min(peak(self, self.paths), 89%))

  actions:
    reroute:
      description: Put all of a flow on these paths.
      params: {flow: Flow, paths: "list[Path]"}
      when: fits(flow, paths, inf) and may_take(flow, paths)
      set:
        flow.paths: paths
        flow.limit: inf
        flow.home: home_after(flow, paths)
    lift_limit:
      params: {flow: Flow}
      when: fits(flow, flow.paths, inf)
      set:
        flow.limit: inf
    throttle:
      description: Let less of a flow in at its ingress.
      params: {flow: Flow, limit: rate}
      when: limit < flow.limit
      set:
        flow.limit: limit
      cost: 2
    squeeze:
      description: Put as much of a flow on these paths as the limit lets in.
      params: {flow: Flow, paths: "list[Path]", limit: rate}
      when: fits(flow, paths, limit) and may_take(flow, paths)
      set: &under_a_limit
        flow.paths: paths
        flow.limit: limit
        flow.home: home_after(flow, paths)
      cost: 1000
    reconnect:
      description: The same, over links that traffic should otherwise keep off.
      params: {flow: Flow, paths: "list[Path]", limit: rate}
      when: fits(flow, paths, limit) and may_take(flow, paths)
      set: *under_a_limit
      cost: 10000
    place:
      description: The same as a squeeze, for one of many flows that are served together.
      params: {flow: Flow, paths: "list[Path]", limit: rate}
      when: fits(flow, paths, limit) and may_take(flow, paths)
      set: *under_a_limit
    steer:
      description: One of the solver's moves. It is checked in full, because the facts may have changed since the solve.
      params: {flow: Flow, paths: "list[Path]", limit: rate}
      when: >
        fits(flow, paths, limit) and may_take(flow, paths) and not flow.withdrawn
        and (paths == flow.paths or (
          all(now >= link.usable_from for path in paths for link in path.links)
          and not any(node.drained for path in paths for node in path.nodes[1:-1])))
      set: *under_a_limit
    set_backup:
      params: {flow: Flow, paths: "list[Path]"}
      set:
        flow.backup: paths
    set_weight:
      description: Give a link another OSPF or IS-IS metric, both ways.
      params: {link: Link, weight: int}
      when: weight >= 1 and weight <= 65535 and weight_is_harmless(link, weight)
      set:
        link.weight: weight
    trade_weight:
      description: The same while traffic is dropped. It may overload another link, if no less arrives in all.
      params: {link: Link, weight: int}
      when: weight >= 1 and weight <= 65535 and weight_loses_no_more(link, weight)
      set:
        link.weight: weight
    remove_flow:
      params: {flow: Flow}
      when: flow.withdrawn
      delete: flow
    set_link_drained:
      params: {link: Link, drained: bool}
      set:
        link.drained: drained
    set_node_drained:
      params: {node: Node, drained: bool}
      set:
        node.drained: drained

  tasks:
    recover:
      description: Give a flow that is cut off or limited as much of its rate as its priority allows.
      params: {flow: Flow}
      methods:
        in_place:
          when: flow.connected and flow.limit < inf and fits(flow, flow.paths, inf)
          do:
            - lift_limit(flow)
        fail_over:
          when: flow.backup
          choose: {paths: failovers(flow)}
          do:
            - reroute(flow, paths)
        detour:
          choose: {paths: detours(flow)}
          do:
            - reroute(flow, paths)
        split:
          choose: {paths: splits(flow)}
          do:
            - reroute(flow, paths)
        displace:
          choose: {route: claims(flow)}
          do:
            - make_room(flow, route)
            - reroute(flow, route.paths)
        ration:
          description: Take the room there is. A limit is raised only by a step that is worth a change.
          choose: {route: rations(flow)}
          where: not flow.connected or route.limit > flow.limit + 5% * flow.rate
          do:
            - make_room(flow, route)
            - squeeze(flow, route.paths, route.limit)
        last_resort:
          when: not flow.connected
          choose: {route: last_resorts(flow)}
          do:
            - reconnect(flow, route.paths, route.limit)

    make_room:
      params: {flow: Flow, route: Route}
      methods:
        lowest_first:
          do:
            - for: {other: "in_the_way(flow, route)"}
              do:
                - give_way(other, flow, route)

    # Only one of these methods applies at a time, so the search does not try every mix of them.
    give_way:
      params: {other: Flow, flow: Flow, route: Route}
      goal: allowance(other, flow, route) == inf
      methods:
        move:
          choose: {paths: "ways_out(other, flow, route)"}
          do:
            - reroute(other, paths)
        limit:
          when: not ways_out(other, flow, route)
          do:
            - throttle(other, allowance(other, flow, route))

    vacate:
      description: Move a flow off drained links and nodes, if that loses nothing.
      params: {flow: Flow}
      goal: not flow.draining
      methods:
        detour:
          choose: {paths: detours(flow)}
          do:
            - reroute(flow, paths)
        split:
          choose: {paths: splits(flow)}
          do:
            - reroute(flow, paths)
        keep_limit:
          description: A flow that is limited needs room only for what it sends.
          when: flow.limit < inf
          choose: {paths: "limited_detours(flow, flow.limit)"}
          do:
            - squeeze(flow, paths, flow.limit)

    # No remedy fills another link to the load at which relief starts. One flow moves alone only if that shows.
    relieve:
      params: {link: Link}
      methods:
        move_one:
          description: Move the largest flow that fits elsewhere.
          choose: {flow: "heaviest(link, 8)", paths: "bypasses(flow, link, 85%)"}
          where: flow.sending > 2% * link.capacity
          features: []
          do:
            - reroute(flow, paths)
        split_one:
          description: Send just the excess of one flow another way.
          choose: {flow: "heaviest(link, 4)", paths: "overflows(flow, link, 75%, 85%)"}
          where: flow.sending > 2% * link.capacity
          features: []
          do:
            - reroute(flow, paths)
        rebalance:
          description: Let the solver spread the largest flows, until the link has room to spare. A large network is
            left to `balance`, which does all its links in about the same time.
          when: len(link.flows) > 1 and len(Link) <= 200
          choose: {moves: "reliefs(link, 32, 80%, 85%)"}
          do: &each_move
            - for: {move: moves}
              do:
                - steer(move.flow, move.paths, move.limit)

    balance:
      description: Route all flows for their forecast, and limit the lowest priorities where demand cannot fit.
      methods:
        solve:
          choose: {moves: "rebalancings(80%, 3%)"}
          do: *each_move

    reweigh:
      description: Change a few weights, one at a time, so that routers spread their traffic better.
      methods:
        search:
          when: igp_loss() < 1%
          choose: {changes: "reweightings(5, 3%)"}
          features: []
          do:
            - for: {change: changes}
              do:
                - set_weight(change.link, change.weight)
        deliver:
          description: Under overload, the weights with the lowest peak are not those that deliver the most.
          when: igp_loss() >= 1%
          choose: {changes: "weight_trades(5, 0.2%, 1000)", whole: "[True, False]"}
          features: [whole]
          do:
            - for: {change: "changes if whole else changes[:1]"}
              do:
                - trade_weight(change.link, change.weight)
