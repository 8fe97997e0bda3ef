{{ include "hubgate.ownRole" (dict "name" "hubgate") }}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [hubgate.dev], resources: [joinpolicies, joininvitations], verbs: [get, list, watch]}
- {apiGroups: [hubgate.dev], resources: [clusterrecords], verbs: [get, list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], resourceNames: [hubgate], verbs: [list, watch, patch]}
{{- if not .Values.observe }}
- {apiGroups: [hubgate.dev], resources: [joinpolicies/status], verbs: [patch]}
- {apiGroups: [hubgate.dev], resources: [clusterrecords], verbs: [create, update, patch, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}

{{ include "hubgate.ownRole" (dict "name" "hubgate" "namespace" "hubgate-system") }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [hubgate], verbs: [get, list, watch, update]}
{{- if or (include "hubgate.delivers" .) (not .Values.observe) }}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}
{{- if include "hubgate.delivers" . }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [hubgate-problems], verbs: [list, watch, update]}
{{- end }}
{{- if not .Values.observe }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [hubgate-refusals], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hubgate], verbs: [get, update]}
{{- end }}

{{- if has "api" .Values.enable }}
{{ include "hubgate.ownRole" (dict "name" "hubgate:api") }}
rules:
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], resourceNames: [v1alpha1.ops.hubgate.dev], verbs: [list, watch, patch]}
{{ include "hubgate.ownRole" (dict "name" "hubgate:api" "namespace" "kube-system") }}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [list, watch]}
{{- end }}
