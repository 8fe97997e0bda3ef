{{- /*
Hands Fleet what waits for hubgate, and ends open invitations. Without hubgate's label, it does not remove itself.

It runs after Helm's own deletions, since Helm deletes nothing if a hook before them fails, as when it rolls back an install
with a wrong image. Helm keeps the webhook configurations, which stay closed until the Job has done its work and deletes them.
*/}}
{{- if include "hubgate.hasUninstallJob" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hubgate.hookMetadata" (list "hubgate-uninstall" "post-delete" 0) | nindent 2 }}
  namespace: hubgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "hubgate.hookMetadata" (list "hubgate-uninstall" "post-delete" 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, namespace: hubgate-system, name: hubgate-uninstall}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hubgate.hookMetadata" (list "hubgate-uninstall" "post-delete" 2) | nindent 2 }}
  namespace: hubgate-system
spec:
  {{- $held := .Values.uninstallJob.held }}
  {{- include "hubgate.jobSpec" (dict "root" . "account" "hubgate-uninstall" "args" (list "uninstall" (print "--held=" $held))) | nindent 2 }}
{{- end }}
