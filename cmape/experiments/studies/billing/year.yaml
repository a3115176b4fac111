apiVersion: cmape/v1
kind: Scenario
metadata:
  name: year
  description: The shipped tariffs and no network. The study hands in each month's traffic as the meter does.
spec:
  uses: [billing]
  full_poll_every: 1d
