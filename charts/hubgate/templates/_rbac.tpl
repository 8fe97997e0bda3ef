{{- /* The start of a role, up to its rules. It takes its name, and its namespace if it has one. */}}
{{- define "hubgate.role" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}Role{{ else }}ClusterRole{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
{{- end }}

{{- /* The same, for a role that is bound to hubgate's account. */}}
{{- define "hubgate.ownRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if .namespace }}Role{{ else }}ClusterRole{{ end }}, name: {{ quote .name }}}
subjects:
- {kind: ServiceAccount, namespace: hubgate-system, name: hubgate}
{{ include "hubgate.role" . }}
{{- end }}

{{- /* What each join protocol needs to supply invitations, and to remove what an uninstall has left. It takes its name. */}}
{{- define "hubgate.protocolRules" -}}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies, validatingadmissionpolicybindings], resourceNames: [{{ . }}.revocations.hubgate.dev], verbs: [get, delete]}
- {apiGroups: [hubgate.dev], resources: [joininvitations, joininvitations/status], verbs: [patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings, clusterroles, clusterrolebindings], verbs: [list]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, delete]}
- {apiGroups: [""], resources: [secrets, serviceaccounts/token], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate, bind]}
{{- end }}

{{- /* What each kind of export needs of the cluster sources. */}}
{{- define "hubgate.sourceRules" -}}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [fleet.cattle.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [get, list, watch]}
- {apiGroups: [authentication.open-cluster-management.io], resources: [managedserviceaccounts], verbs: [get, list, watch]}
- {apiGroups: [management.cattle.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [management.cattle.io], resources: [users], verbs: [list]}
- {apiGroups: [clusters.verrazzano.io], resources: [verrazzanomanagedclusters], verbs: [get, list, watch]}
- {apiGroups: [install.verrazzano.io], resources: [verrazzanos], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], resourceNames: [rancher], verbs: [get]}
{{- if not .Values.observe }}
- {apiGroups: [authentication.open-cluster-management.io], resources: [managedserviceaccounts], verbs: [create, delete]}
- {apiGroups: [work.open-cluster-management.io], resources: [manifestworks], verbs: [get, create, update, delete]}
- {apiGroups: [addon.open-cluster-management.io], resources: [managedclusteraddons], resourceNames: [managed-serviceaccount], verbs: [get]}
{{- end }}
{{- end }}
