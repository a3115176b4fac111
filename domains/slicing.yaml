apiVersion: cmape/v1
kind: Domain
metadata:
  name: slicing
  description: Admit, amend or refuse a slice, place it again after a failure, and release it. Money is per minute.
spec:
  uses: [routing, slicing]

  objects:
    Tariff:
      standard: {core_cpu: 1, edge_cpu: 3, markup: 2, unit: 200 Mbit/s, unit_price: 37.5, hop: 5}
    Pricing:
      # A priority only sets the order, unless you name one from which up a slice may end lower ones, or pays no rent:
      # learned: {preempt_priority: 1, exempt_priority: 1}
      learned: {}
    # A quota has its tenant's name, and "*" stands for each tenant that has none:
    # Quota:
    #   acme: {slices: 20, cpu: 400, bandwidth: 5 Gbit/s}
    #   "*": {slices: 5, priority: 0}
    Template:
      eMBB:
        sst: 1
        tariff: standard
        users: 10000
        sessions: 20000
        throughput: 100 Mbit/s
        functions:
          - {name: C, tier: core, cpu: 15}
          - {name: E, tier: edge, cpu: 5}
        links:
          - {source: C, target: E, rate: 100 Mbit/s}
      URLLC:
        sst: 2
        tariff: standard
        users: 1000
        sessions: 2000
        throughput: 600 Mbit/s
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
        users: 100000
        sessions: 100000
        functions:
          - {name: C, tier: core, cpu: 25}

  types:
    Template:
      list_price: {type: float, derived: list_price(self)}
    Flow:
      quick_enough:
        type: bool
        derived: >
          self.max_delay == inf
          or all(sum(link.delay for link in path.links) <= self.max_delay + 1ns for path in self.paths)
    Slice:
      placed:
        type: bool
        description: every function has a live host, and every link between two hosts a flow
        derived: >
          len(self.hosts) == len(self.functions) and len(self.flows) == self.remote_links
          and all(host.up for host in self.hosts)
      down:
        type: bool
        derived: not (self.placed and all(flow.connected for flow in self.flows))
      may_pre_empt:
        type: bool
        derived: any(self.priority >= pricing.preempt_priority for pricing in Pricing)
      offer:
        type: list[Placement]
        description: where it would run on the terms that it asks for, if it pays
        derived: >
          [placement for bid in bids(self) for placement in (
             [as_placed(self)] if bid.functions == self.functions and bid.links == self.links
             else hop_aware(self, bid.functions, bid.links, bid.most_hops)
                  + ([each.placement for each in evictions(self, bid.functions, bid.links, bid.most_hops)]
                     if self.may_pre_empt else []))]

  actions:
    admit:
      params: &deal {slice: Slice, template: Template, hosts: "list[Node]", profit: float, carried: rate}
      when: >
        slice.status == 'requested' and now < slice.expires
        and any(bid.template == template and can_host(slice, bid.functions, hosts)
                and not over_quota(slice, bid.functions, bid.links) for bid in bids(slice))
      set:
        <<: &as_dealt
          slice.template: template.name
          slice.functions: bids(slice)[0].functions
          slice.links: bids(slice)[0].links
          slice.hosts: hosts
          slice.carried: carried
          slice.profit: profit
        slice.status: "'admitted'"
        slice.demand: demand(slice)
        slice.expires: min(slice.expires, now + slice.duration)
    agree:
      description: Put an amendment in force.
      params: *deal
      when: >
        slice.wanted != None and slice.status == 'admitted' and now < slice.expires
        and any(bid.template == template and not over_quota(slice, bid.functions, bid.links)
                and (can_host(slice, bid.functions, hosts) or (bid.functions == slice.functions and hosts == slice.hosts))
                for bid in bids(slice))
      set:
        <<: *as_dealt
        slice.expires: slice.expires + slice.wanted.duration - slice.duration
        slice.duration: slice.wanted.duration
        slice.price: slice.wanted.price
        slice.profile: slice.wanted.profile
        slice.wanted: None
        slice.reason: "''"
        slice.asking_price: None
    rehost:
      params: {slice: Slice, hosts: "list[Node]", carried: rate}
      when: slice.status == 'admitted' and can_host(slice, slice.functions, hosts)
      set:
        slice.hosts: hosts
        slice.carried: carried

    connect:
      description: Create the flow of a virtual link. It outranks flows of the default priority.
      params: {slice: Slice, name: str, rate: rate, path: Path, max_delay: duration}
      when: slice.ended == inf and has_room(None, [path], rate)
      create: &a_flow
        flow: {type: Flow, name: name}
      set: &on_its_path
        flow.slice: slice
        flow.source: path.nodes[0]
        flow.target: path.nodes[-1]
        flow.rate: rate
        flow.max_delay: max_delay
        flow.priority: 1 + max(0, slice.priority)
        flow.protect: slice.priority > 0
        flow.paths: "[path]"
      cost: 0
    replace:
      description: Put a flow of another rate in the place of one, in a single step.
      params: {slice: Slice, name: str, rate: rate, path: Path, max_delay: duration, former: Flow}
      when: slice.ended == inf and has_room(former, [path], rate)
      create: *a_flow
      set: *on_its_path
      delete: former
      cost: 0
    rewire:
      description: Move the flow of a virtual link, ends and all.
      params: {flow: Flow, path: Path, max_delay: duration}
      when: has_room(flow, [path], flow.rate)
      set:
        flow.source: path.nodes[0]
        flow.target: path.nodes[-1]
        flow.paths: "[path]"
        flow.max_delay: max_delay
        flow.home: "[]"
        flow.backup: "[]"
        flow.limit: inf
      cost: 0
    disconnect:
      params: {flow: Flow}
      delete: flow
      cost: 0

    refuse:
      params: {slice: Slice, reason: str}
      when: slice.status == 'requested'
      set: &refused
        slice.status: "'refused'"
        slice.reason: reason
        slice.ended: now
      cost: 10
    decline:
      description: Refuse a request for its price or for want of room. The price learns from it.
      params: &counter {slice: Slice, reason: str, asking_price: float | None}
      when: slice.status == 'requested'
      set:
        <<: *refused
        slice.asking_price: asking_price
        slice.demand: demand(slice)
      cost: 10
    keep:
      description: Refuse an amendment.
      params: *counter
      when: slice.wanted != None
      set:
        slice.wanted: None
        slice.reason: reason
        slice.asking_price: asking_price
      cost: 10
    release:
      params: {slice: Slice}
      when: slice.ended == inf and now >= slice.expires
      set: &released
        slice.status: "'released'"
        slice.reason: "''"
        slice.asking_price: None
        slice.wanted: None
        slice.hosts: "[]"
        slice.carried: 0
        slice.ended: now
      delete: slice.flows
    evict:
      description: End a slice early. With no cost, any number of these is better than a refusal.
      params: {slice: Slice, by: Slice}
      when: slice.status == 'admitted' and by.may_pre_empt and slice.priority < by.priority
      set:
        <<: *released
        slice.reason: "'it was pre-empted by a slice of priority ' + str(by.priority)"
        slice.expires: min(slice.expires, now)
      delete: slice.flows
      cost: 0

  tasks:
    decide:
      params: {slice: Slice}
      methods:
        hop_aware:
          description: Admit it on hosts with few hops between them.
          choose: &near
            bid: bids(slice)
            placement: hop_aware(slice, bid.functions, bid.links, bid.most_hops)
          features: []
          do: embed(slice, placement)
        ranked:
          description: Admit it on the emptiest hosts, as SARA does. This is a learner's to choose.
          when: >
            any(bid.revenue - bid.cpu_cost - bid.hop_cost * p.carried >= max(rent(slice, p.hosts, p.carried), 1e-9)
                for bid in bids(slice) for p in hop_aware(slice, bid.functions, bid.links, bid.most_hops))
          choose: {bid: bids(slice), placement: "ranked(slice, bid.functions, bid.links, bid.most_hops)"}
          features: []
          do: embed(slice, placement)
        pre_empt: &pre_empt
          description: End slices of lower priority, for one that does not fit.
          when: slice.may_pre_empt
          choose: {bid: bids(slice), room: "evictions(slice, bid.functions, bid.links, bid.most_hops)"}
          features: []
          do:
            - for: {victim: room.victims}
              do: evict(victim, slice)
            - embed(slice, room.placement)
        over_quota: &over_quota
          choose: {bid: bids(slice), why: "over_quota(slice, bid.functions, bid.links)"}
          features: []
          do: turn_down(slice, why, None, false)
        too_cheap: &too_cheap
          choose: &costed
            bid: bids(slice)
            placement: slice.offer
            cost: "[bid.cpu_cost + bid.hop_cost * placement.carried]"
          where: not bid.revenue > cost
          features: []
          do: >
            counter(slice, 'the price ' + str(bid.revenue) + ' is not above the cost, ' + str(cost),
                    cost + asking_rent(slice, placement.hosts, placement.carried))
        decline: &decline
          description: Keep scarce capacity for requests that pay more, by the learned price.
          choose: *costed
          where: bid.revenue > cost and bid.revenue - cost < rent(slice, placement.hosts, placement.carried)
          features: []
          do: >
            counter(slice, 'capacity is scarce, and is kept for requests that pay more than ' + str(bid.revenue),
                    cost + asking_rent(slice, placement.hosts, placement.carried))
        no_room: &no_room
          choose: {bid: bids(slice), why: "[shortage(slice, bid.functions, bid.links)]"}
          where: why != ''
          features: []
          do: turn_down(slice, why, None, crowded_out(slice, bid.functions, bid.links))
        not_offered: &not_offered
          choose: {why: not_offered(slice)}
          features: []
          do: turn_down(slice, why, None, false)

    amend:
      params: {slice: Slice}
      methods:
        extend:
          description: Another duration or price, on the same hosts and paths.
          choose: {bid: bids(slice)}
          where: bid.functions == slice.functions and bid.links == slice.links
          do: embed(slice, as_placed(slice))
        resize:
          choose: *near
          where: &resized bid.functions != slice.functions or bid.links != slice.links
          features: []
          do: embed(slice, placement)
        pre_empt: {<<: *pre_empt, where: *resized}
        over_quota: *over_quota
        too_cheap: *too_cheap
        decline: *decline
        no_room: *no_room
        not_offered: *not_offered

    embed:
      description: Take a placement, if the profit covers the learned price of what it consumes.
      params: {slice: Slice, placement: Placement}
      methods:
        anew:
          when: slice.status == 'requested'
          choose: &profit
            bid: bids(slice)
            profit: "[bid.revenue - bid.cpu_cost - bid.hop_cost * placement.carried]"
          where: &covers_rent profit > 0 and profit >= rent(slice, placement.hosts, placement.carried)
          features: []
          do:
            - admit(slice, bid.template, placement.hosts, profit, placement.carried)
            - for: {wire: placement.wires}
              do: connect(slice, wire.name, wire.rate, wire.path, wire.max_delay)
        amended:
          when: slice.status == 'admitted'
          choose: *profit
          where: *covers_rent
          features: []
          do:
            - for: {wires: "[placement.wires]"}
              where: *resized
              do: lay_all(slice, wires)
            - agree(slice, bid.template, placement.hosts, profit, placement.carried)

    counter:
      params: {slice: Slice, why: str, least: float}
      methods:
        with_a_price:
          choose: {price: "[(int(least * 100 + 1e-6) + 1) / 100]"}
          features: []
          do: turn_down(slice, why + '; ' + str(price) + ' would have been accepted', price, true)

    turn_down:
      params: {slice: Slice, why: str, asking_price: float | None, is_demand: bool}
      methods:
        demand: {when: is_demand, do: "decline(slice, why, asking_price)"}
        request: {when: not is_demand, do: "refuse(slice, why)"}
        amendment: {when: slice.status == 'admitted', do: "keep(slice, why, asking_price)"}

    place_again:
      description: Move what has to move. A slice that was admitted may take longer paths than a new one.
      params: {slice: Slice}
      methods:
        nearby:
          choose: {placement: "hop_aware(slice, slice.functions, slice.links, 8)"}
          do: move(slice, placement)
        last_resort:
          description: A drained host is better than none.
          when: slice.down and not hop_aware(slice, slice.functions, slice.links, 8)
          choose: {placement: "despite_drains(slice, slice.functions, slice.links, 8)"}
          do: move(slice, placement)
        pre_empt:
          description: End slices of lower priority, for one that is down.
          when: slice.down and slice.may_pre_empt and not despite_drains(slice, slice.functions, slice.links, 8)
          choose: {room: "evictions(slice, slice.functions, slice.links, 8)"}
          do:
            - for: {victim: room.victims}
              do: evict(victim, slice)
            - move(slice, room.placement)

    move:
      params: {slice: Slice, placement: Placement}
      methods:
        flows_first:
          do:
            - lay_all(slice, placement.wires)
            - rehost(slice, placement.hosts, placement.carried)

    lay_all:
      params: {slice: Slice, wires: "list[Wire]"}
      methods:
        in_turn:
          do:
            - for: {flow: slice.flows}
              where: not any(flow.name in [wire.name, wire.replaces] for wire in wires)
              do: disconnect(flow)
            - for: {wire: wires}
              do: lay(slice, wire)

    lay:
      params: {slice: Slice, wire: Wire}
      goal: >
        any(flow.name == wire.name and flow.connected and flow.paths == [wire.path] and flow.limit == inf
            and flow.max_delay == wire.max_delay for flow in slice.flows)
      methods:
        move:
          choose: {flow: slice.flows}
          where: flow.name == wire.name
          do: rewire(flow, wire.path, wire.max_delay)
        replace:
          choose: {flow: slice.flows}
          where: flow.name == wire.replaces
          do: replace(slice, wire.name, wire.rate, wire.path, wire.max_delay, flow)
        create:
          when: wire.replaces == ''
          do: connect(slice, wire.name, wire.rate, wire.path, wire.max_delay)
