{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hubgate
  namespace: hubgate-system
  labels: {app.kubernetes.io/name: hubgate}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: hubgate}
  policyTypes: [Ingress]
  ingress:
  {{- range $port, $peers := dict "https" .Values.networkPolicy.apiServers "metrics" .Values.networkPolicy.scrapers }}
  - ports: [{port: {{ $port }}, protocol: TCP}]
    {{- with $peers }}
    from: {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
