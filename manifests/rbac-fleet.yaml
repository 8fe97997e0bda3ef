# Written by `hubgate manifests`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:fleet
rules:
- apiGroups:
  - fleet.cattle.io
  resources:
  - clusterregistrations
  - clusters
  - clusterregistrationtokens
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - fleet-controller
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  - clusterrolebindings
  verbs:
  - get
- apiGroups:
  - fleet.cattle.io
  resources:
  - clusterregistrations
  verbs:
  - patch
  - delete
- apiGroups:
  - fleet.cattle.io
  resources:
  - clusters
  verbs:
  - create
  - patch
- apiGroups:
  - fleet.cattle.io
  resources:
  - clusterregistrationtokens
  verbs:
  - patch
- apiGroups:
  - fleet.cattle.io
  resources:
  - clusterregistrations/status
  - clusters/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  - secrets
  - serviceaccounts/token
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - patch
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
  - ""
  resources:
  - serviceaccounts
  verbs:
  - list
  - create
  - delete
  - deletecollection
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  - clusterrolebindings
  verbs:
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - fleet-bundle-deployment
  - fleet-content
  - hubgate:fleet-credentials
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - escalate
  - bind
- apiGroups:
  - hubgate.dev
  resources:
  - joininvitations
  - joininvitations/status
  verbs:
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  - clusterroles
  - clusterrolebindings
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  - serviceaccounts/token
  verbs:
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - escalate
  - bind
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - fleet.revocations.hubgate.dev
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - get
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:fleet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hubgate:fleet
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
  name: hubgate:fleet
  namespace: hubgate-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - hubgate-witness
  resources:
  - secrets
  verbs:
  - get
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:fleet
  namespace: hubgate-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubgate:fleet
subjects:
- kind: ServiceAccount
  name: hubgate
  namespace: hubgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:fleet-credentials
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - update
  - delete
  - deletecollection
