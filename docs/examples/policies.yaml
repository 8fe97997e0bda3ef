# Nothing joins unless a policy of higher priority, or an operator, says so.
apiVersion: hubgate.dev/v1alpha1
kind: JoinPolicy
metadata: {name: hold-the-rest}
spec:
  priority: -100
  action: Hold
---
# Stores register themselves with shared tokens. A new device may replace a silent one.
apiVersion: hubgate.dev/v1alpha1
kind: JoinPolicy
metadata: {name: stores}
spec:
  priority: 10
  match:
    protocols: [fleet]
    workspaces: [fleet-default]
    tokens: ["stores*"]
    clusters: ["store-*"]
  action: Grant
  rejoin: WhenSilent
  labels:
    allow: [region]
    set: {tier: edge}
  maxClusters: 2000
---
# Plants join through OCM, with its standard bootstrap identities, while the roll-out lasts.
apiVersion: hubgate.dev/v1alpha1
kind: JoinPolicy
metadata: {name: plants}
spec:
  priority: 10
  match:
    protocols: [ocm]
    clusters: ["plant-*"]
  action: Grant
  labels: {allow: []}
  maxClusters: 300
  expires: "2030-01-01T00:00:00Z"
