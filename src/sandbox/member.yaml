# What Cluster API, and an operator of project secrets, would have on the hub for a member cluster.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: member, namespace: default, labels: {env: prod}}
spec: {paused: false}
---
apiVersion: v1
kind: Secret
metadata: {name: member-kubeconfig, namespace: default}
type: cluster.x-k8s.io/secret
data: {value: KUBECONFIG}
---
apiVersion: v1
kind: Secret
metadata: {name: member, namespace: hubgate-system, labels: {hubgate.dev/member: c-member}}
data: {value: KUBECONFIG}
---
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
