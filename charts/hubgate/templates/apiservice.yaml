{{- if has "api" .Values.enable }}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.ops.hubgate.dev
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
spec:
  group: ops.hubgate.dev
  version: v1alpha1
  # Below every CRD's 1000, so that another project's `credentials` keeps its short name.
  groupPriorityMinimum: 900
  versionPriority: 15
  service: {namespace: hubgate-system, name: hubgate, port: {{ include "hubgate.servicePort" . }}}
{{- end }}
