apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: hubgate, namespace: hubgate-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hubgate}
  endpoints:
  - {port: metrics, interval: 30s}
