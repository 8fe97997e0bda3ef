apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: hubgate-leader-election
  labels:
    app.kubernetes.io/name: hubgate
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
