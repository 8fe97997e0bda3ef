# Lets hubgate have one RBAC or account write in flight, and answers any other with 429.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: throttle}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: throttle}
spec:
  matchingPrecedence: 50
  priorityLevelConfiguration: {name: throttle}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {name: hubgate, namespace: hubgate-system}}]
    resourceRules:
    - {verbs: [create], apiGroups: ["*"], resources: [roles, rolebindings, clusterrolebindings, serviceaccounts], namespaces: ["*"], clusterScope: true}
