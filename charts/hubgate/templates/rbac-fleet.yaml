{{- if has "fleet" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:fleet") }}
rules:
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrations, clusters, clusterregistrationtokens], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [fleet-controller], verbs: [list, watch]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterrolebindings], verbs: [get]}
{{- if not .Values.observe }}
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrations], verbs: [patch, delete]}
- {apiGroups: [fleet.cattle.io], resources: [clusters], verbs: [create, patch]}
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrationtokens], verbs: [patch]}
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrations/status, clusters/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces, secrets, serviceaccounts/token], verbs: [create]}
- {apiGroups: [""], resources: [namespaces], verbs: [patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [hubgate-refusals], verbs: [get, update]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [list, create, delete, deletecollection]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterrolebindings], verbs: [list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [fleet-bundle-deployment, fleet-content, "hubgate:fleet-credentials"], verbs: [bind]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate, bind]}
{{ include "hubgate.protocolRules" "fleet" }}
{{- if has "fleet" .Values.standalone }}
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrationtokens], verbs: [delete]}
- {apiGroups: [fleet.cattle.io], resources: [clusterregistrationtokens/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [delete]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, update, patch, delete]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [fleet-bundle-deployment, fleet-content], verbs: [get]}
- {apiGroups: [fleet.cattle.io], resources: [bundledeployments], verbs: [get, list, watch]}
- {apiGroups: [fleet.cattle.io], resources: [bundledeployments/status], verbs: [update, patch]}
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
- {apiGroups: [fleet.cattle.io], resources: [contents], verbs: [get]}
{{- end }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:fleet" "namespace" "hubgate-system") }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [hubgate-witness], verbs: [get, update, delete]}
{{ include "hubgate.role" (dict "name" "hubgate:fleet-credentials") }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, list, update, delete, deletecollection]}
{{- end }}
{{- end }}
