apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubgate
  namespace: hubgate-system
  labels: &labels
    app.kubernetes.io/name: hubgate
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: hubgate
      # Service links would set HUBGATE_ variables, which are also how flags are given.
      enableServiceLinks: false
      # The image names its user. OpenShift would refuse one that is named here.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
      - name: hubgate
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
        lifecycle:
          # Keeps serving while API servers learn that this pod is going.
          preStop: {sleep: {seconds: 5}}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
