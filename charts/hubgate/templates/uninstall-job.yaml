{{- /* Hands Fleet what waits for hubgate, and ends open invitations. Without hubgate's label, it does not remove itself. */}}
{{- define "hubgate.uninstallMetadata" -}}
name: hubgate-uninstall
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and (not .Values.outside) (ne (.Values.uninstallJob).enabled false) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hubgate.uninstallMetadata" 0 | nindent 2 }}
  namespace: hubgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "hubgate.uninstallMetadata" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, namespace: hubgate-system, name: hubgate-uninstall}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hubgate.uninstallMetadata" 2 | nindent 2 }}
  namespace: hubgate-system
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: hubgate-uninstall
      {{- $overrides := pick (.Values.podSpec | default dict) "imagePullSecrets" "nodeSelector" "tolerations" "securityContext" }}
      {{- mergeOverwrite (include "hubgate.podSettings" . | fromYaml) $overrides | toYaml | nindent 6 }}
      containers:
      - name: uninstall
        {{- include "hubgate.containerSettings" . | nindent 8 }}
        args: [uninstall, --held={{ (.Values.uninstallJob).held | default "delete" }}]
{{- end }}
