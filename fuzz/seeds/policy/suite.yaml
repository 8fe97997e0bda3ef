apiVersion: v1
kind: List
items:
  - apiVersion: hubgate.dev/v1alpha1
    kind: JoinPolicy
    metadata: {name: stores}
    spec:
      match: {tokens: ["stores*"], clusters: [store-1]}
      action: Grant
      rejoin: WhenSilent
      labels: {allow: [region], set: {tier: edge}}
      maxClusters: 2
      expires: "2030-01-01T00:00:00Z"
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
spec: {protocol: fleet, token: stores, cluster: store-1, state: Silent, heldBy: old, labels: {region: north}}
status: {verdict: Grant, reason: Rejoin}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
spec: {protocol: ocm, cluster: plant-1, policyClusters: 2, at: "2029-06-01T00:00:00Z"}
status: {verdict: Hold}
