# promtool test rules: each alert is quiet at first, and fires once its cause has lasted.
rule_files: [alerts.yaml]
tests:
- input_series: [{series: 'hubgate_oldest_held_request_seconds{protocol="ocm"}', values: 0x59 1300x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateRequestHeldTooLong, eval_time: 50m}
  - alertname: HubgateRequestHeldTooLong
    eval_time: 90m
    exp_alerts:
    - exp_labels: {protocol: ocm, severity: warning}
      exp_annotations:
        summary: A join request has been held for over 20 minutes. See hubgate requests --state Held.
- input_series: [{series: 'hubgate_decisions_total{stage="admission"}', values: 0x59 0+50x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateJoinsSpiking, eval_time: 50m}
  - alertname: HubgateJoinsSpiking
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Far more clusters than usual ask to join. A token may have leaked.
- input_series: [{series: 'hubgate_credential_expiry_timestamp_seconds{credential="c"}', values: 6000x120}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateCredentialNearExpiry, eval_time: 50m}
  - alertname: HubgateCredentialNearExpiry
    eval_time: 90m
    exp_alerts:
    - exp_labels: {credential: c, severity: critical}
      exp_annotations:
        summary: A delivered credential was not rotated, and ends within 30 minutes. See kubectl get credentials -o wide.
- input_series: [{series: 'hubgate_leader', values: 1x59 0x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateNoLeader, eval_time: 50m}
  - alertname: HubgateNoLeader
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica holds the Lease, so nothing is granted or rotated. Run hubgate doctor.
- input_series: [{series: 'hubgate_delivered_credentials{health="Unreachable",kind="ArgoCD"}', values: 0x59 1x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateMemberUnreachable, eval_time: 50m}
  - alertname: HubgateMemberUnreachable
    eval_time: 90m
    exp_alerts:
    - exp_labels: {kind: ArgoCD, severity: warning}
      exp_annotations:
        summary: A member cluster or Rancher cannot be reached. See kubectl get credentials -o wide.
- input_series:
  - {series: 'hubgate_delivered_credentials{health="Pending",kind="Export"}', values: 1x120}
  - {series: 'hubgate_delivered_credentials{health="Conflict",kind="SecretCopy"}', values: 0x59 1x60}
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateCredentialFailing, eval_time: 50m}
  - alertname: HubgateCredentialFailing
    eval_time: 90m
    exp_alerts:
    - exp_labels: {kind: SecretCopy, severity: warning}
      exp_annotations:
        summary: A credential or a copy cannot be delivered. See kubectl get credentials -o wide.
- input_series: [{series: 'hubgate_certificate_expiry_timestamp_seconds', values: 608400x120}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateCertificateExpiring, eval_time: 50m}
  - alertname: HubgateCertificateExpiring
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: The serving certificate ends within a week, and joins will fail then. Run hubgate doctor.
- input_series: [{series: hubgate_observing, values: 1x120}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateNoLeader, eval_time: 90m}
- input_series: [{series: 'hubgate_watch_silence_seconds{instance="a"}', values: 30x59 60+60x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgateStale, eval_time: 50m}
  - alertname: HubgateStale
    eval_time: 90m
    exp_alerts:
    - exp_labels: {instance: a, severity: warning}
      exp_annotations:
        summary: A replica does not hear from the hub, so its verdicts at admission may be out of date. Check its network.
- input_series: [{series: hubgate_unreadable_policies, values: 0x59 1x60}]
  interval: 1m
  alert_rule_test:
  - {alertname: HubgatePolicyUnreadable, eval_time: 50m}
  - alertname: HubgatePolicyUnreadable
    eval_time: 90m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: This version cannot read a JoinPolicy, and holds whatever it might have decided. Run hubgate doctor.
