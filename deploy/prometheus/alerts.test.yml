# Each test asks which alerts fire, so it also shows that no other does.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a standby is quiet, and so is a short takeover; with both daemons away nobody is in charge
    interval: 1m
    input_series:
      - {series: 'up{job="cmape",instance="a"}', values: 1x9 0x30}
      - {series: 'cmape_ready{job="cmape",instance="a"}', values: 1x9 stale}
      - {series: 'up{job="cmape",instance="b"}', values: 1x19 0x20}
      - {series: 'cmape_ready{job="cmape",instance="b"}', values: 0x10 1x8 stale}
      - {series: 'up{job="node",instance="c"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 9m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="CmapeDaemonDown"}', value: 1}]}
    alert_rule_test:
      - eval_time: 24m
        alertname: CmapeNobodyInCharge
        exp_alerts:
          - exp_labels: {job: cmape, severity: critical}
            exp_annotations: {summary: No daemon of cmape is ready. `cmape status` gives the cause.}

  - name: the breaker's first and second trips are told at once, and a person's pause only after an hour
    interval: 1m
    input_series:
      - {series: 'cmape_ready{job="cmape",instance="a"}', values: 1x300}
      - {series: 'cmape_paused{job="cmape",instance="a"}', values: 0x9 1x9 0x79 1x69 0x29 1x100}
      - {series: 'cmape_events_total{job="cmape",instance="a",event="breaker",intent="x"}', values: 0x9 1x189 2x100}
    promql_expr_test:
      - {eval_time: 11m, expr: *firing, exp_samples: [{labels: '{alertname="CmapeBreakerTripped"}', value: 1}]}
      - {eval_time: 21m, expr: *firing, exp_samples: []}
      - {eval_time: 150m, expr: *firing, exp_samples: []}
      - {eval_time: 165m, expr: *firing, exp_samples: [{labels: '{alertname="CmapePaused"}', value: 1}]}
      - {eval_time: 202m, expr: *firing, exp_samples: [{labels: '{alertname="CmapeBreakerTripped"}', value: 1}]}

  - name: short troubles are not told
    interval: 1m
    input_series:
      - {series: 'cmape_ready{job="cmape",instance="a"}', values: 1x30}
      - {series: 'cmape_blind{job="cmape",instance="a"}', values: 0 1 1 0x27}
      - {series: 'cmape_intent_violations{job="cmape",instance="a",intent="x"}', values: 3x9 0 3x9 0x9}
      - {series: 'cmape_changes_total{job="cmape",instance="a",intent="x",status="undone"}', values: 0x4 1x25}
      - {series: 'cmape_changes_total{job="cmape",instance="a",intent="x",status="done"}', values: 0+9x30}
      - {series: 'cmape_changes_open{job="cmape",instance="a",status="running"}', values: 4x30}
      - {series: 'cmape_stage_seconds_sum{job="cmape",instance="a",stage="plan"}', values: 0+30x30}
      - {series: 'cmape_webhook_events_total{job="cmape",instance="a",webhook="w",result="sent"}', values: 0+1x30}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - {eval_time: 18m, expr: *firing, exp_samples: []}

  - name: lasting ones are
    interval: 1m
    input_series:
      - {series: 'cmape_ready{job="cmape",instance="a"}', values: 1x70}
      - {series: 'cmape_blind{job="cmape",instance="a"}', values: 1x70}
      - {series: 'cmape_intent_stopped{job="cmape",instance="a",intent="x"}', values: 1x70}
      - {series: 'cmape_intent_violations{job="cmape",instance="a",intent="x"}', values: 3x70}
      - {series: 'cmape_changes_total{job="cmape",instance="a",intent="x",status="failed"}', values: 0+1x70}
      - {series: 'cmape_changes_open{job="cmape",instance="a",status="proposed"}', values: 1x70}
      - {series: 'cmape_config_last_reload_successful{job="cmape",instance="a"}', values: 0x70}
      - {series: 'cmape_stage_seconds_sum{job="cmape",instance="a",stage="plan"}', values: 0+30x70}
      - {series: 'cmape_stage_seconds_sum{job="cmape",instance="a",stage="execute"}', values: 0+25x70}
      - {series: 'cmape_webhook_events_total{job="cmape",instance="a",webhook="w",result="lost"}', values: 0x59 1x10}
      - {series: 'cmape_model_fallback{job="cmape",instance="a",intent="x"}', values: 1x70}
    promql_expr_test:
      - eval_time: 65m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CmapeBlind"}', value: 1}
          - {labels: '{alertname="CmapeIntentStopped"}', value: 1}
          - {labels: '{alertname="CmapeIntentBroken"}', value: 1}
          - {labels: '{alertname="CmapeChangesFailing"}', value: 1}
          - {labels: '{alertname="CmapeApprovalWaiting"}', value: 1}
          - {labels: '{alertname="CmapeReloadFailed"}', value: 1}
          - {labels: '{alertname="CmapeLoopOverloaded"}', value: 1}
          - {labels: '{alertname="CmapeNotificationsLost"}', value: 1}
          - {labels: '{alertname="CmapeLearnerSetAside"}', value: 1}
