# Seven masts, 500 m apart, with three sectors each. Every constant is invented.
# Each round has 20 reports of wind, 20 of a failed neighbour, and 8 of quiet.
apiVersion: cmape/v1
kind: Scenario
metadata: {name: radio}
spec:
  uses: [radio]
  duration: 1h
  objects:
    Sector:
      centre-1:
        {x: 0, y: 0, bearing: 30, users: 40, steered: true, neighbours: [centre-2, centre-3, east-2, northeast-3]}
      centre-2: {x: 0, y: 0, bearing: 150, users: 40}
      centre-3: {x: 0, y: 0, bearing: 270, users: 40}
      east-1: {x: 500, y: 0, bearing: 30}
      east-2: {x: 500, y: 0, bearing: 150, users: 40}
      east-3: {x: 500, y: 0, bearing: 270}
      northeast-1: {x: 250, y: 433, bearing: 30}
      northeast-2: {x: 250, y: 433, bearing: 150}
      northeast-3: {x: 250, y: 433, bearing: 270, users: 40}
      northwest-1: {x: -250, y: 433, bearing: 30}
      northwest-2: {x: -250, y: 433, bearing: 150}
      northwest-3: {x: -250, y: 433, bearing: 270}
      west-1: {x: -500, y: 0, bearing: 30}
      west-2: {x: -500, y: 0, bearing: 150}
      west-3: {x: -500, y: 0, bearing: 270}
      southwest-1: {x: -250, y: -433, bearing: 30}
      southwest-2: {x: -250, y: -433, bearing: 150}
      southwest-3: {x: -250, y: -433, bearing: 270}
      southeast-1: {x: 250, y: -433, bearing: 30}
      southeast-2: {x: 250, y: -433, bearing: 150}
      southeast-3: {x: 250, y: -433, bearing: 270}
  events:
    # Each user's SINR has 2 dB of noise, and a half is the mean of its users.
    - every: 5s
      for: {sector: Sector}
      where: sector.steered
      set:
        report: sector.report + 1
        left: halves(sector, sector.pointing, sector.boost)[0] + normal(0, (8 / sector.users) ** 0.5)
        right: halves(sector, sector.pointing, sector.boost)[1] + normal(0, (8 / sector.users) ** 0.5)
        lost: area_loss(sector, sector.pointing, sector.boost) + normal(0, 1%)
    - &wind
      at: 0s
      choose: {sector: Sector}
      where: sector.steered
      set: {twist: "pick([-60, -50, -40, -30, 30, 40, 50, 60])"}
    - {<<: *wind, at: null, every: 4m}
    # A crew straightens the mount, so that every fault starts from the same state.
    - &crew {at: 100s, for: {sector: Sector}, where: sector.steered, set: {twist: 0, trim: 0}}
    - {<<: *crew, at: null, every: 4m, from: 100s}
    - &outage {at: 100s, choose: {sector: "Sector['centre-1'].neighbours"}, set: {up: false}, lasting: 100s}
    - {<<: *outage, at: null, every: 4m, from: 100s}
  faults:
    - {kind: unobserved, attribute: Sector.twist}
