apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
  namespace: hubgate-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hubgate
  unhealthyPodEvictionPolicy: AlwaysAllow
