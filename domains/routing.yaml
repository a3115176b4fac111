apiVersion: cmape/v1
kind: Domain
metadata:
  name: routing
  description: Recover flows, relieve links, drain, and bring traffic back.
spec:
  uses: [routing]

  types:
    Flow:
      # Home must stay below the load at which relief starts, or be no fuller than the present paths.
      # Otherwise returning and relieving would undo each other.
      can_return:
        type: bool
        description: it is away from home, and home is usable and has room to spare
        derived: >
          self.home and self.connected
          and all(now >= link.usable_from for path in self.home for link in path.links)
          and not any(node.drained for path in self.home for node in path.nodes[1:-1])
          and fits(self, self.home, inf)
          and peak(self, self.home) <= max(80%, peak(self, self.paths))

  actions:
    reroute:
      description: Put all of a flow on these paths.
      params: {flow: Flow, paths: "list[Path]"}
      when: fits(flow, paths, inf)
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
      when: fits(flow, paths, limit)
      set: &under_a_limit
        flow.paths: paths
        flow.limit: limit
        flow.home: home_after(flow, paths)
      cost: 1000
    reconnect:
      description: The same, over links that traffic should otherwise keep off.
      params: {flow: Flow, paths: "list[Path]", limit: rate}
      when: fits(flow, paths, limit)
      set: *under_a_limit
      cost: 10000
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

    # No remedy fills another link to the load at which relief starts, unless this one is dropping traffic.
    relieve:
      params: {link: Link}
      methods:
        move_one:
          description: Move the largest flow that fits elsewhere.
          choose: {flow: "heaviest(link, 8)", paths: "bypasses(flow, link, 85%)"}
          features: []
          do:
            - reroute(flow, paths)
        split_one:
          description: Send just the excess of one flow another way.
          choose: {flow: "heaviest(link, 4)", paths: "overflows(flow, link, 75%, 85%)"}
          features: []
          do:
            - reroute(flow, paths)
        move_several:
          description: Move flows of the lowest priority until the link has room to spare.
          when: len(link.flows) > 1
          do:
            - for: {flow: "heaviest(link, 32)"}
              order_by: flow.priority
              do:
                - step_aside(flow, link)
            - confirm_relief(link)
        spill:
          description: Send what the link drops over any room there is.
          when: link.load > 101%
          choose: {flow: "heaviest(link, 4)", paths: "overflows(flow, link, 100%, 100%)"}
          features: []
          do:
            - reroute(flow, paths)

    step_aside:
      params: {flow: Flow, link: Link}
      methods:
        move:
          when: link.load > 75%
          choose: {paths: "bypasses(flow, link, 85%)"}
          do:
            - reroute(flow, paths)
        stay:
          when: link.load <= 75% or not bypasses(flow, link, 85%)

    confirm_relief:
      params: {link: Link}
      methods:
        enough:
          when: link.load < 80%
