apiVersion: cmape/v1
kind: Domain
metadata:
  name: slicing
  description: Admit or refuse a slice, place it again after a failure, and release it. Money is per minute.
spec:
  uses: [routing, slicing]

  types:
    Tariff:
      core_cpu: {type: float, description: what a unit of core CPU costs}
      edge_cpu: {type: float, description: what a unit of edge CPU costs}
      markup: {type: float, description: CPU sells for this many times its cost}
      unit: {type: rate, description: the unit of bandwidth}
      unit_price: {type: float, description: what a unit of bandwidth sells for}
      hop: {type: float, description: what a unit of bandwidth costs on each link}
    Template:
      sst: int
      tariff: Tariff
      functions: list[VirtualNode]
      links: list[VirtualLink]
      most_hops: {type: int, default: 3, description: the longest path for a virtual link at admission}
      cpu_cost:
        type: float
        derived: sum(f.cpu * (self.tariff.core_cpu if f.tier == 'core' else self.tariff.edge_cpu) for f in self.functions)
      bandwidth: {type: rate, derived: sum(link.rate for link in self.links)}
      hop_cost: {type: float, description: of a bit/s on one link, derived: self.tariff.hop / self.tariff.unit}
      list_price:
        type: float
        derived: self.tariff.markup * self.cpu_cost + self.tariff.unit_price * self.bandwidth / self.tariff.unit
    Slice:
      offered:
        type: list[Template]
        description: the template for its sst; none if the request is not valid
        derived: "[t for t in Template if t.sst == self.sst and self.duration > 0][:1]"
      revenue:
        type: float
        derived: sum(t.list_price for t in self.offered) if self.price == None else self.price
      placed:
        type: bool
        description: every function has a live host, and every virtual link a flow
        derived: >
          len(self.hosts) == len(self.functions) and len(self.flows) == len(self.links)
          and all(host.up for host in self.hosts)

  objects:
    Tariff:
      standard: {core_cpu: 1, edge_cpu: 3, markup: 2, unit: 200 Mbit/s, unit_price: 37.5, hop: 5}
    Template:
      eMBB:
        sst: 1
        tariff: standard
        functions:
          - {name: C, tier: core, cpu: 15}
          - {name: E, tier: edge, cpu: 5}
        links:
          - {source: C, target: E, rate: 100 Mbit/s}
      URLLC:
        sst: 2
        tariff: standard
        functions:
          - {name: C0, tier: core, cpu: 10}
          - {name: C1, tier: core, cpu: 10}
          - {name: E0, tier: edge, cpu: 5}
          - {name: E1, tier: edge, cpu: 5}
          - {name: E2, tier: edge, cpu: 5}
          - {name: E3, tier: edge, cpu: 15}
        links:
          - {source: C0, target: E0, rate: 100 Mbit/s}
          - {source: C1, target: E1, rate: 100 Mbit/s}
          - {source: C0, target: E2, rate: 100 Mbit/s}
          - {source: C1, target: E3, rate: 100 Mbit/s}
          - {source: C0, target: E3, rate: 100 Mbit/s}
          - {source: C1, target: E3, rate: 100 Mbit/s}
      MIoT:
        sst: 3
        tariff: standard
        functions:
          - {name: C, tier: core, cpu: 25}

  actions:
    admit:
      params: {slice: Slice, template: Template, hosts: "list[Node]", profit: float}
      when: slice.status == 'requested' and now < slice.expires and can_host(slice, template.functions, hosts)
      set:
        slice.status: "'admitted'"
        slice.functions: template.functions
        slice.links: template.links
        slice.hosts: hosts
        slice.profit: profit
        slice.expires: min(slice.expires, now + slice.duration)
    rehost:
      params: {slice: Slice, hosts: "list[Node]"}
      when: slice.status == 'admitted' and can_host(slice, slice.functions, hosts)
      set:
        slice.hosts: hosts
    connect:
      description: Create the flow of a virtual link. It outranks flows of the default priority.
      params: {slice: Slice, name: str, rate: rate, path: Path}
      when: slice.ended == inf and has_room(None, [path], rate)
      create:
        flow: {type: Flow, name: name}
      set:
        flow.slice: slice
        flow.source: path.nodes[0]
        flow.target: path.nodes[-1]
        flow.rate: rate
        flow.priority: 1 + max(0, slice.priority)
        flow.paths: "[path]"
      cost: 0
    rewire:
      description: Move the flow of a virtual link, ends and all.
      params: {flow: Flow, path: Path}
      when: has_room(flow, [path], flow.rate)
      set:
        flow.source: path.nodes[0]
        flow.target: path.nodes[-1]
        flow.paths: "[path]"
        flow.home: "[]"
        flow.limit: inf
      cost: 0
    refuse:
      params: {slice: Slice, reason: str}
      when: slice.status == 'requested'
      set:
        slice.status: "'refused'"
        slice.reason: reason
        slice.ended: now
      cost: 10
    release:
      params: {slice: Slice}
      when: slice.ended == inf and now >= slice.expires
      set:
        slice.status: "'released'"
        slice.hosts: "[]"
        slice.ended: now
      delete: slice.flows

  tasks:
    decide:
      params: {slice: Slice}
      methods:
        hop_aware:
          choose: {t: slice.offered, placement: "hop_aware(slice, t.functions, t.links, t.most_hops)"}
          features: []
          do:
            - embed(slice, t, placement)
        ranked:
          choose: {t: slice.offered, placement: "ranked(slice, t.functions, t.links, t.most_hops)"}
          features: []
          do:
            - embed(slice, t, placement)
        too_cheap:
          choose:
            # Most prices cover even the longest paths, and need no search.
            t: "[t for t in slice.offered if not slice.revenue > t.cpu_cost + t.hop_cost * t.most_hops * t.bandwidth]"
            cost: >
              [t.cpu_cost + t.hop_cost * min([
                 sum(wire.rate * len(wire.path.links) for wire in placement.wires)
                 for placement in hop_aware(slice, t.functions, t.links, t.most_hops)
                                  + ranked(slice, t.functions, t.links, t.most_hops)], default=0)]
          where: not slice.revenue > cost
          features: []
          do:
            - refuse(slice, 'the price ' + str(slice.revenue) + ' is not above the cost, ' + str(cost))
        no_room:
          choose: {t: slice.offered}
          where: >
            not hop_aware(slice, t.functions, t.links, t.most_hops)
            and not ranked(slice, t.functions, t.links, t.most_hops)
          features: []
          do:
            - refuse(slice, shortage(slice, t.functions, t.links))
        decline:
          description: Keep scarce CPU for requests that pay more. This is the learner's to choose.
          choose:
            t: slice.offered
            tier: "[f.tier for f in t.functions if cpu_share(f.tier) > 80%][:1]"
          where: hop_aware(slice, t.functions, t.links, t.most_hops)
          features: []
          do:
            - refuse(slice, tier + ' CPU is scarce, and is kept for requests that pay more')
        no_template:
          when: not any(t.sst == slice.sst for t in Template)
          do:
            - refuse(slice, 'there is no template for sst ' + str(slice.sst))
        no_duration:
          when: not slice.duration > 0
          do:
            - refuse(slice, 'its duration must be above 0')

    embed:
      params: {slice: Slice, t: Template, placement: Placement}
      methods:
        at_a_profit:
          choose:
            profit: "[slice.revenue - t.cpu_cost - t.hop_cost * sum(w.rate * len(w.path.links) for w in placement.wires)]"
          where: profit > 0
          features: []
          do:
            - admit(slice, t, placement.hosts, profit)
            - for: {wire: placement.wires}
              do:
                - connect(slice, wire.name, wire.rate, wire.path)

    place_again:
      description: Move what has to move. A slice that was admitted may take longer paths than a new one.
      params: {slice: Slice}
      methods:
        nearby:
          choose: {placement: "hop_aware(slice, slice.functions, slice.links, 8)"}
          do: &move_there
            - for: {wire: placement.wires}
              do:
                - lay(slice, wire)
            - rehost(slice, placement.hosts)
        last_resort:
          description: A drained host is better than none.
          when: >
            not (slice.placed and all(flow.connected for flow in slice.flows))
            and not hop_aware(slice, slice.functions, slice.links, 8)
          choose: {placement: "despite_drains(slice, slice.functions, slice.links, 8)"}
          do: *move_there

    lay:
      params: {slice: Slice, wire: Wire}
      goal: >
        any(flow.name == wire.name and flow.connected and flow.paths == [wire.path] and flow.limit == inf
            for flow in slice.flows)
      methods:
        move:
          choose: {flow: slice.flows}
          where: flow.name == wire.name
          do:
            - rewire(flow, wire.path)
        create:
          do:
            - connect(slice, wire.name, wire.rate, wire.path)
