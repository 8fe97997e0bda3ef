# hubgate policy test -f policies.yaml -f cases.yaml
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: a-new-store-joins-with-its-region-alone}
spec: {protocol: fleet, token: stores-2027, cluster: store-17, labels: {region: north, env: prod}}
status: {verdict: Grant, policy: stores, labels: {region: north, tier: edge}}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: a-new-agent-replaces-a-silent-one}
spec: {protocol: fleet, token: stores-2027, cluster: store-17, state: Silent, heldBy: stores-2026}
status: {verdict: Grant, reason: Rejoin}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: a-running-store-is-not-replaced}
spec: {protocol: fleet, token: stores-2027, cluster: store-17, state: Joined}
status: {verdict: Hold, reason: ClusterTaken}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: another-token-waits-for-an-operator}
spec: {protocol: fleet, token: lab, cluster: store-17}
status: {verdict: Hold, policy: hold-the-rest}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: a-plant-joins-during-the-roll-out}
spec: {protocol: ocm, cluster: plant-3, at: "2029-06-01T00:00:00Z"}
status: {verdict: Grant, policy: plants}
---
apiVersion: ops.hubgate.dev/v1alpha1
kind: JoinReview
metadata: {name: the-301st-plant-waits}
spec: {protocol: ocm, cluster: plant-301, policyClusters: 300, at: "2029-06-01T00:00:00Z"}
status: {verdict: Hold, reason: PolicyFull}
