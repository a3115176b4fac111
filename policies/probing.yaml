apiVersion: cmape/v1
kind: Intent
metadata:
  name: probes-paced
  description: The intervals are planned again after a while, and at once when the tables have grown by a tenth.
spec:
  for: {channel: Channel}
  ensure: now < channel.reviewed_at + channel.review_every and channel.entries <= 110% * channel.reviewed_entries
  by: share_budget(channel)
  # It changes no forwarding, so it needs nobody's approval, and comes after every repair.
  mode: auto
  priority: -10
  strategy: 1P2L
  learn:
    reward: -abs(channel.asked / channel.budget - channel.fill)
    explore: 30%
