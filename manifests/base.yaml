# Written by `hubgate manifests`.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: hubgate
    pod-security.kubernetes.io/enforce: restricted
  name: hubgate-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
  namespace: hubgate-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
  namespace: hubgate-system
spec:
  ports:
  - name: https
    port: 443
    targetPort: https
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/name: hubgate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hubgate.dev
  resources:
  - joinpolicies
  - joininvitations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hubgate.dev
  resources:
  - clusterrecords
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - hubgate
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - list
  - watch
  - patch
- apiGroups:
  - hubgate.dev
  resources:
  - joinpolicies/status
  verbs:
  - patch
- apiGroups:
  - hubgate.dev
  resources:
  - clusterrecords
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hubgate
subjects:
- kind: ServiceAccount
  name: hubgate
  namespace: hubgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
  namespace: hubgate-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - hubgate
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - hubgate-refusals
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - hubgate
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate
  namespace: hubgate-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubgate
subjects:
- kind: ServiceAccount
  name: hubgate
  namespace: hubgate-system
---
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: clusterrecords.hubgate.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [hubgate.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [clusterrecords]
  validations:
  - expression: >-
      authorizer.group('hubgate.dev').resource('clusterrecords').check(request.operation == 'CREATE' ? 'create' : 'delete').allowed()
    message: a ClusterRecord is written by hubgate alone; to restore or delete one, you need that right in every namespace
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: clusterrecords.hubgate.dev
spec:
  policyName: clusterrecords.hubgate.dev
  validationActions: [Deny]
