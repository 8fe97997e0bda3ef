# Written by `hubgate manifests`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:api
rules:
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1alpha1.ops.hubgate.dev
  resources:
  - apiservices
  verbs:
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hubgate:api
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
  name: hubgate:api
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: hubgate:api
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubgate:api
subjects:
- kind: ServiceAccount
  name: hubgate
  namespace: hubgate-system
