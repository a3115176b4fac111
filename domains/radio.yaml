apiVersion: cmape/v1
kind: Domain
metadata:
  name: radio
  description: Turns a sector's antenna back after wind, and turns it and raises its power while a neighbour is down.
spec:
  uses: [radio]
  types:
    Sector:
      twist: {type: float, default: 0, description: in a simulation; how far the wind has turned it to the left}
      pointing: {type: float, derived: self.twist + self.trim + self.swing, description: in a simulation; its azimuth}
      neighbours: {type: "list[Sector]", kind: desired, description: those that it covers for}
      failed: {type: "list[Sector]", derived: "[other for other in self.neighbours if not other.up]"}
      covering: {type: "list[Sector]", kind: desired}
      lean: {type: float, derived: self.left - self.right, description: about 3.4 dB for each 10 degrees to the left}
      azimuth: {type: float, derived: "fitted_azimuth(self, self.left, self.right, self.boost)"}
      # A move notes the report that it rests on, and what it expects. That stands for the truth until the next report.
      aimed_on: {type: int, kind: desired, default: -1}
      expected_level: {type: float, kind: desired, default: 0}
      level:
        description: the change in SINR of the half that is worse off
        type: float
        derived: self.expected_level if self.aimed_on == self.report else min(self.left, self.right)
      covered_on: {type: int, kind: desired, default: -1}
      expected_loss: {type: float, kind: desired, default: 0}
      loss: {type: float, derived: self.expected_loss if self.covered_on == self.report else self.lost}
  actions:
    turn:
      description: The motor turns by 10 degrees at most from one report to the next.
      params: {sector: Sector, by: float}
      when: abs(by) <= 10 and abs(sector.trim + by) <= 90
      set:
        sector.trim: sector.trim + by
        sector.aimed_on: sector.report
        sector.expected_level: >
          min(sector.left, sector.right)
          + min(halves(sector, sector.azimuth + by, sector.boost)) - min(halves(sector, sector.azimuth, sector.boost))
    take_on:
      params: {sector: Sector, swing: float, boost: float}
      set:
        sector.covering: sector.failed
        sector.covered_on: sector.report
        sector.expected_loss: >
          sector.lost + area_loss(sector, swing, boost) - area_loss(sector, sector.swing, sector.boost)
    set_power:
      params: {sector: Sector, boost: float}
      set: {sector.boost: boost}
    swing:
      params: {sector: Sector, by: float}
      when: abs(by) <= 10
      set: {sector.swing: sector.swing + by}
  tasks:
    aim:
      params: {sector: Sector}
      methods:
        hold: {do: "turn(sector, 0)"}
        left: {do: "turn(sector, 10)"}
        right: {do: "turn(sector, -10)"}
    cover:
      params: {sector: Sector}
      methods:
        with_power:
          choose: {boost: "[0.0, 3.0, 6.0] if sector.failed else [0.0]"}
          do: point(sector, boost)
    point:
      description: Outages are too rare to learn each azimuth from, so a learner tells these plans apart by power alone.
      params: {sector: Sector, boost: float}
      methods:
        best:
          choose: {to: "[-40.0, -30.0, -20.0, -10.0, 0.0, 10.0, 20.0, 30.0, 40.0] if sector.failed else [0.0]"}
          features: []
          do:
            - take_on(sector, to, boost)
            - set_power(sector, boost)
            - for: {turned: "[0, 10, 20, 30, 40, 50, 60, 70]"}
              where: turned < abs(to - sector.swing)
              do:
                - swing(sector, max(-10, min(to - sector.swing, 10)))
                - {wait: sector.up, hold: 5s, within: 30s}
