# Written by `hubgate manifests`.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: v1alpha1.ops.hubgate.dev
spec:
  group: ops.hubgate.dev
  groupPriorityMinimum: 900
  service:
    name: hubgate
    namespace: hubgate-system
    port: 443
  version: v1alpha1
  versionPriority: 15
