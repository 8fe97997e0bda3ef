{{- if not .Values.outside }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hubgate.labels" . | nindent 6 }}
{{- end }}
