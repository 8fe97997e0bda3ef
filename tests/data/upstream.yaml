# A joined cluster each, as Fleet's and OCM's own controllers leave them.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shops}}
- {apiVersion: v1, kind: Namespace, metadata: {name: cattle-fleet-clusters-system}}
- apiVersion: fleet.cattle.io/v1alpha1
  kind: Cluster
  metadata: {name: till, namespace: shops, finalizers: [fleet.cattle.io/cluster-finalizer]}
  spec: {clientID: till}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: cluster-shops-till-42e21ef46434
    labels: {fleet.cattle.io/managed: "true"}
    annotations: {fleet.cattle.io/cluster: till, fleet.cattle.io/cluster-namespace: shops}
- apiVersion: fleet.cattle.io/v1alpha1
  kind: ClusterRegistration
  metadata: {name: request-1, namespace: shops}
  spec: {clientID: till, clientRandom: example}
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: request-1-account
    namespace: cluster-shops-till-42e21ef46434
    labels: &labels {fleet.cattle.io/managed: "true", objectset.rio.cattle.io/hash: 0d999aad5fd9e2765b44e16ce1909ca5d55e1a94}
    annotations: &annotations
      objectset.rio.cattle.io/id: cluster-registration
      objectset.rio.cattle.io/owner-gvk: fleet.cattle.io/v1alpha1, Kind=ClusterRegistration
      objectset.rio.cattle.io/owner-name: request-1
      objectset.rio.cattle.io/owner-namespace: shops
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: request-1-content, labels: *labels, annotations: *annotations}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleet-content}
  subjects: [{kind: ServiceAccount, name: request-1-account, namespace: cluster-shops-till-42e21ef46434}]
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata: {name: plant, finalizers: [cluster.open-cluster-management.io/resource-cleanup]}
  spec: {hubAcceptsClient: true}
- {apiVersion: v1, kind: Namespace, metadata: {name: plant, labels: &plant {open-cluster-management.io/cluster-name: plant}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: open-cluster-management:managedcluster:plant:work
    namespace: plant
    labels: *plant
    finalizers: [cluster.open-cluster-management.io/manifest-work-cleanup]
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "open-cluster-management:managedcluster:work"}
  subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:open-cluster-management:plant"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "open-cluster-management:plant"}
