apiVersion: cmape/v1
kind: Domain
metadata:
  name: erasure-repair
  description: Rebuild lost blocks by the quickest scheme, and plan again when the network changes under a repair.
spec:
  uses: [erasure-repair]

  types:
    Scheme:
      adapts: {type: bool, kind: desired, default: true, description: it looks for a quicker way when it falls behind}
    Repair:
      pipelining:
        type: bool
        kind: desired
        default: false
        description: its helpers can add up and forward slices, which takes software on the storage hosts
      scheme: {type: Scheme | None, kind: desired, description: the only one to use; by default the quickest}
      due: {type: float, kind: desired, default: 0, description: it has fallen behind if it finishes later}
      problem: {type: str, kind: desired, default: "", description: why it cannot go on}
      on_course: {type: bool, derived: self.done or covered(self), description: it needs no other streams}

  objects:
    Scheme:
      striped: {}
      pipelined: {}
      joint: {}
      ecmp: {adapts: false}
      ospf: {adapts: false}
      dqn-ec: {adapts: false}

  actions:
    send:
      description: Replace a repair's streams. The bytes that have arrived are kept.
      params: {repair: Repair, way: Streams}
      when: passable(way.streams)
      set:
        repair.streams: way.streams
        repair.due: now + way.seconds * 105% + 10ms
        repair.problem: "''"
      cost: way.seconds
    carry_on:
      description: Accept that a repair takes longer.
      params: {repair: Repair}
      when: repair.finishes < inf
      set:
        repair.due: now + max(0, repair.finishes - now) * 105% + 10ms
      # So new streams must save 3% of the time that is left.
      cost: max(0, repair.finishes - now) * 97%
    report:
      params: {repair: Repair, problem: str}
      set:
        repair.problem: problem

  tasks:
    rebuild:
      params: {repair: Repair}
      methods:
        striped:
          description: Eight pipelined trees share the block.
          when: repair.scheme == "striped" or (repair.pipelining and not repair.scheme)
          choose: {way: "tree_streams(repair, trees=8, tries=4)"}
          do: send(repair, way)
        pipelined:
          description: Slices flow up one tree of helpers, and each adds its own.
          when: repair.scheme == "pipelined" or (repair.pipelining and not repair.scheme)
          choose: {way: "tree_streams(repair, trees=1, tries=12)"}
          do: send(repair, way)
        joint:
          description: Whole blocks, with the helpers and their paths chosen together.
          when: repair.scheme == "joint" or not repair.scheme
          choose: {way: "joint_streams(repair, tries=12)"}
          do: send(repair, way)
        ecmp:
          when: repair.scheme == "ecmp"
          choose: {way: ecmp_streams(repair)}
          do: send(repair, way)
        ospf:
          when: repair.scheme == "ospf"
          choose: {way: ospf_streams(repair)}
          do: send(repair, way)
        dqn_ec:
          description: The published learner, which trains for each helper of each repair.
          when: repair.scheme == "dqn-ec"
          choose: {way: "learned_streams(repair, episodes=100)"}
          do: send(repair, way)
    even_out:
      params: {repair: Repair}
      methods:
        same_trees:
          choose: {way: evened_streams(repair)}
          do: send(repair, way)
    catch_up:
      params: {repair: Repair}
      methods:
        as_it_is: {do: carry_on(repair)}
        anew: {do: rebuild(repair)}
