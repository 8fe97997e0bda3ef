{{- if has "argocd" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:argocd") }}
rules:
- {apiGroups: [hubgate.dev], resources: [argocdexports], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{ include "hubgate.sourceRules" . }}
{{- if not .Values.observe }}
- {apiGroups: [hubgate.dev], resources: [argocdexports/status], verbs: [patch]}
- {apiGroups: [clusters.verrazzano.io], resources: [verrazzanomanagedclusters/status], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [create, update, patch, delete]}
{{- end }}
{{- end }}

{{- if has "exports" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:exports") }}
rules:
- {apiGroups: [hubgate.dev], resources: [credentialexports], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{ include "hubgate.sourceRules" . }}
{{- if not .Values.observe }}
- {apiGroups: [hubgate.dev], resources: [credentialexports/status], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [create, update, patch, delete]}
- {apiGroups: [kueue.x-k8s.io], resources: [multikueueclusters], verbs: [get, create, update, delete]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [get, create, update, patch, delete]}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles/status], verbs: [patch]}
{{- end }}
{{- end }}

{{- if has "secret-exports" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:secret-exports") }}
rules:
- {apiGroups: [hubgate.dev], resources: [secretexports], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{ include "hubgate.sourceRules" . }}
- {apiGroups: [fleet.cattle.io], resources: [bundledeployments, contents], verbs: [get, list, watch]}
- {apiGroups: [work.open-cluster-management.io], resources: [manifestworks], verbs: [list, watch]}
{{- if not .Values.observe }}
- {apiGroups: [hubgate.dev], resources: [secretexports, secretexports/status], verbs: [patch]}
- {apiGroups: [fleet.cattle.io], resources: [bundledeployments], verbs: [create, patch, delete]}
- {apiGroups: [fleet.cattle.io], resources: [contents], verbs: [create]}
- {apiGroups: [work.open-cluster-management.io], resources: [manifestworks], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [create, update, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [list]}
{{- end }}
{{- end }}

{{- if has "azure" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:azure") }}
rules:
- {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [azureclusters, azuremanagedcontrolplanes, azureclusteridentities], verbs: [get, list, watch]}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{- if not .Values.observe }}
- {apiGroups: [""], resources: [secrets], verbs: [create, update, delete]}
{{- end }}
{{- end }}

{{- if has "project-secrets" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:project-secrets") }}
rules:
- {apiGroups: [management.cattle.io], resources: [projects], verbs: [get, list, watch]}
- {apiGroups: [provisioning.cattle.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{- if not .Values.observe }}
- {apiGroups: [""], resources: [secrets], verbs: [create, update, delete]}
{{- end }}
{{- end }}

{{- range list "argocd" "exports" "secret-exports" "project-secrets" }}
{{- if has . $.Values.enable }}
{{- /* For the ledgers of what it makes on members. */}}
{{ include "hubgate.ownRole" (dict "name" (print "hubgate:" .) "namespace" "hubgate-system") }}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
{{- if not $.Values.observe }}
- {apiGroups: [""], resources: [configmaps], verbs: [update, delete]}
{{- end }}
{{- end }}
{{- end }}
