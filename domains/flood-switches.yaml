apiVersion: cmape/v1
kind: Domain
metadata:
  name: flood-switches
  description: Limit a flow that floods the links of others, at its ingress switch.
spec:
  uses: [routing]

  # A short warm-up is safe here, since an unusual rate alone leads to nothing.
  baselines:
    Flow.rate: {warm_up: 3s}

  types:
    Flow:
      curbed: {type: bool, kind: desired, default: false, description: it is limited for flooding}
      floods: {type: bool, derived: self.rate_anomaly > 4}
      harms:
        type: bool
        description: a flow that does not flood loses traffic on an overloaded link of this one
        derived: >
          any(link.load > 100%
              and any(other.delivered < 95% * other.sending and not other.floods for other in link.flows)
              for path in self.paths for link in path.links)
      room:
        type: rate
        description: what it can send with none of its links above 80%
        derived: >
          self.sending
          - max([(link.load - 80%) * link.capacity / path.share
                 for path in self.paths for link in path.links], default=0)

  actions:
    curb:
      params: {flow: Flow, limit: rate}
      when: limit < flow.limit
      set:
        flow.limit: limit
        flow.curbed: true
    uncurb:
      description: Leave the flow's limit to routing.
      params: {flow: Flow}
      set:
        flow.curbed: false

  tasks:
    serve_usual_rate:
      description: Let a flow send its usual rate, where it is or else on other paths.
      params: {flow: Flow}
      methods:
        where_there_is_room:
          choose: {paths: "[flow.paths] + limited_detours(flow, flow.rate_usual)"}
          do:
            - squeeze(flow, paths, flow.rate_usual)
    end_curb:
      params: {flow: Flow}
      methods:
        with_room:
          when: flow.connected and flow.limit < inf and fits(flow, flow.paths, inf)
          do:
            - uncurb(flow)
            - lift_limit(flow)
        without_room:
          when: not (flow.connected and flow.limit < inf and fits(flow, flow.paths, inf))
          do:
            - uncurb(flow)
