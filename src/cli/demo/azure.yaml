apiVersion: v1
kind: Secret
metadata: {name: principal, namespace: default}
stringData: {clientSecret: old}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata: {name: principal, namespace: default}
spec:
  type: ServicePrincipal
  tenantID: tenant
  clientID: client
  clientSecret: {name: principal, namespace: default}
  allowedNamespaces: {list: [default]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: member
  namespace: default
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: member, uid: "CLUSTER_UID"}]
spec: {location: westeurope, subscriptionID: subscription, identityRef: {kind: AzureClusterIdentity, name: principal}}
