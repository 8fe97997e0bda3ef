{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $docs := .Values.prometheusRule.docsURL | trimSuffix "/" }}
  {{- .Files.Get "files/alerts.yaml" | replace "runbook_url: docs/" (print "runbook_url: " $docs "/") | nindent 2 }}
{{- end }}
