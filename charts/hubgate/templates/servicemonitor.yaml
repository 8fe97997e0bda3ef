{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "hubgate.labels" . | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
