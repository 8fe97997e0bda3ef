{{- if has "ocm" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:ocm") }}
rules:
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [managed-cluster-lease], verbs: [get]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: ["open-cluster-management:managedcluster:registration"], verbs: [list, watch]}
{{- if not .Values.observe }}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [patch, delete]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
- {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [kubernetes.io/kube-apiserver-client], verbs: [approve]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [patch]}
- {apiGroups: [register.open-cluster-management.io], resources: [managedclusters/accept], verbs: [update]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclustersets/join], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [get, list, update]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings, rolebindings], verbs: [create]}
- {apiGroups: [""], resources: [namespaces], verbs: [create]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters/status], verbs: [patch]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [get, create, delete]}
{{ include "hubgate.protocolRules" "ocm" }}
{{- if has "ocm" .Values.standalone }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings, rolebindings], verbs: [get, update, patch, delete]}
{{- end }}
{{- end }}
{{- end }}
