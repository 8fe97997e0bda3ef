{{- if not .Values.observe }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: hubgate-leader-election
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
spec:
  # Otherwise the Lease's renewals queue behind hubgate's own bursts and the agents' calls.
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {namespace: hubgate-system, name: hubgate}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [hubgate-system], verbs: [get, create, update]}
{{- end }}
