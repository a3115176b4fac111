apiVersion: cmape/v1
kind: Domain
metadata:
  name: isp
  description: Take a link with errors out of service, bounce it, and bring it back if that helped.
spec:
  uses: [routing, ospf]

  types:
    Link:
      interface_a: str = ""
      interface_b: str = ""
      errors_a: float = 0
      errors_b: float = 0
      errors: {type: float, derived: self.errors_a + self.errors_b, description: frames a second}
      clean: {type: bool, derived: self.up and self.errors < 1}
      idle: {type: bool, derived: "max(self.sent_ab, self.sent_ba) < 2% * self.capacity"}
      out: {type: bool, derived: self.costed_out or self.drained}
      returned_at: {type: float, kind: desired, default: 0, description: when it was last put back in service}
      settled:
        type: bool
        description: the counters have caught up with its last drain, failure or return
        derived: self.idle if self.out or not self.alive else now >= max(self.returned_at, self.usable_from) + 2m
      spare:
        type: bool
        description: the counters prove that the other links can carry its load
        derived: all(other.settled for other in Link if other != self) and load_without(self) <= 80%

  actions:
    cost_out:
      params: {link: Link}
      when: not link.costed_out and (link.drained or link.spare)
      set:
        link.costed_out: true
    cost_in:
      params: {link: Link}
      set:
        link.costed_out: false
        link.returned_at: now
    bounce:
      params: {link: Link}
      when: link.out and link.idle
      set:
        link.errors_a: 0
        link.errors_b: 0
      repeatable: true
    open_ticket:
      params: {link: Link}
    set_link_drained:
      description: For planned work too, a link is drained only if it can be spared.
      params: {link: Link, drained: bool}
      when: not drained or link.costed_out or link.spare
      set:
        link.drained: drained

  tasks:
    repair:
      params: {link: Link}
      methods:
        by_bouncing:
          when: now > link.returned_at + 1d
          do:
            - cost_out(link)
            - {wait: link.sent_ab < 2% * link.capacity and link.sent_ba < 2% * link.capacity, within: 3m}
            - bounce(link)
            - wait: link.up and link.errors_a < 0.5 and link.errors_b < 0.5
              within: 2m
              hold: 30s
              else: open_ticket(link)
            - cost_in(link)
        by_a_person:
          description: An idle link may look clean, and show its errors again under load.
          when: now <= link.returned_at + 1d
          do:
            - cost_out(link)
            - open_ticket(link)
