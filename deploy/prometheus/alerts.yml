# alerts.test.yml tests these: promtool test rules alerts.test.yml
groups:
  - name: cmape
    rules:
      - alert: CmapeNobodyInCharge
        # A daemon that is down has no cmape_ready, so `up` stands in for it.
        expr: max by (job) (cmape_ready or on (job, instance) 0 * up{job=~"cmape.*"}) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No daemon of {{ $labels.job }} is ready. `cmape status` gives the cause.
      - alert: CmapeDaemonDown
        expr: up{job=~"cmape.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: CmapeBlind
        expr: cmape_blind == 1 and cmape_ready == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The network has gone silent, so nothing is decided.
      - alert: CmapeBreakerTripped
        expr: cmape_paused == 1 and on (job, instance) increase(cmape_events_total{event="breaker"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The breaker has paused the loop. `cmape status` says why, and `cmape resume` goes on.
      - alert: CmapePaused
        expr: cmape_paused == 1 and cmape_ready == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The loop has been paused for an hour.
      - alert: CmapeIntentStopped
        expr: cmape_intent_stopped == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.intent }} is stopped. `cmape status` says by whom."
      - alert: CmapeIntentBroken
        expr: cmape_intent_violations > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.intent }} has been broken for 15 minutes. `cmape explain {{ $labels.intent }}` says why."
      - alert: CmapeChangesFailing
        expr: sum by (job, intent) (increase(cmape_changes_total{status=~"failed|undone"}[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Changes of {{ $labels.intent }} keep failing or being undone.
      - alert: CmapeApprovalWaiting
        expr: cmape_changes_open{status="proposed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change awaits approval.
      - alert: CmapeReloadFailed
        expr: cmape_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The files could not be loaded, so the daemon would not start again.
      - alert: CmapeLoopOverloaded
        expr: sum by (job, instance) (rate(cmape_stage_seconds_sum[5m])) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The loop is busy for over 80% of its time.
      - alert: CmapeNotificationsLost
        expr: increase(cmape_webhook_events_total{result="lost"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Events did not reach the webhook {{ $labels.webhook }}.
      - alert: CmapeLearnerSetAside
        expr: cmape_model_fallback == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The planner decides alone for {{ $labels.intent }}, since its learner did worse.
