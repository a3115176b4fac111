apiVersion: cmape/v1
kind: Intent
metadata:
  name: links-clean
  description: No traffic crosses a link with errors. One that cannot be spared waits until it can.
spec:
  for: {link: Link}
  where: link.up and not link.costed_out
  ensure: link.clean
  hold: 30s
  by: repair(link)
  attempts: 3
  priority: 50
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: links-reported
  description: A person is told, once, of a link that stays in service with errors.
spec:
  for: {link: Link}
  where: link.up and not link.costed_out
  ensure: link.clean
  hold: 10m
  by: open_ticket(link)
  attempts: 1
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: links-back
  description: A link that was left to a person returns once it has been clean for a long time.
spec:
  for: {link: Link}
  where: link.costed_out
  ensure: not link.clean
  hold: 12h
  by: cost_in(link)
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: links-drained-on-time
  description: Serves `cmape drain`.
spec:
  for: {link: Link}
  ensure: link.drained == (now >= link.drain_from and now < link.drain_until)
  by: set_link_drained(link, not link.drained)
  priority: 40
---
apiVersion: cmape/v1
kind: Intent
metadata:
  name: weights-balanced
  description: Given demands, no link is forecast above 90%. Weights are left alone while a link is out or silent.
spec:
  ensure: any(link.out or link.silent for link in Link) or igp_outlook() < 90%
  hold: 30s
  by: reweigh()
  independent: true
---
apiVersion: cmape/v1
kind: Guard
metadata:
  name: one-at-a-time
  description: The counters must show one change before they can prove the next.
spec:
  at_most: {changes: 1, per: 5m}
  intents: [links-clean, links-back, links-drained-on-time, weights-balanced]
