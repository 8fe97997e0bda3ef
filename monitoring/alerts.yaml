# Prometheus rules. For the Prometheus Operator, this is the spec of a PrometheusRule.
groups:
- name: hubgate
  rules:
  - alert: HubgateRequestHeldTooLong
    expr: max by (protocol) (hubgate_oldest_held_request_seconds) > 1200
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A join request has been held for over 20 minutes. See hubgate requests --state Held.
  - alert: HubgateJoinsSpiking
    expr: sum(increase(hubgate_decisions_total{stage="admission"}[10m])) > 100 + 5 * sum(increase(hubgate_decisions_total{stage="admission"}[1d])) / 144
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Far more clusters than usual ask to join. A token may have leaked.
  - alert: HubgateCredentialNearExpiry
    expr: min by (credential) (hubgate_credential_expiry_timestamp_seconds) - time() < 1800
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: A delivered credential was not rotated, and ends within 30 minutes. See kubectl get credentials -o wide.
  - alert: HubgateNoLeader
    expr: (max(hubgate_leader) or vector(0)) < 1 unless on () hubgate_observing == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica holds the Lease, so nothing is granted or rotated. Run hubgate doctor.
  - alert: HubgateMemberUnreachable
    expr: max by (kind) (hubgate_delivered_credentials{health="Unreachable"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A member cluster or Rancher cannot be reached. See kubectl get credentials -o wide.
  - alert: HubgateCredentialFailing
    expr: max by (kind) (hubgate_delivered_credentials{health=~"Failing|Conflict"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A credential or a copy cannot be delivered. See kubectl get credentials -o wide.
  - alert: HubgateCertificateExpiring
    expr: min(hubgate_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: The serving certificate ends within a week, and joins will fail then. Run hubgate doctor.
  - alert: HubgateStale
    expr: max by (instance) (hubgate_watch_silence_seconds) > 45
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A replica does not hear from the hub, so its verdicts at admission may be out of date. Check its network.
  - alert: HubgatePolicyUnreadable
    expr: max(hubgate_unreadable_policies) > 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: This version cannot read a JoinPolicy, and holds whatever it might have decided. Run hubgate doctor.
