{{- /* Hands Fleet what waits for hubgate, and ends open invitations. Without hubgate's label, it does not remove itself. */}}
{{- define "hubgate.uninstallMetadata" -}}
name: hubgate-uninstall
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /* Empty under `helm template`, whose output may go to a tool that knows no hooks and would run the Job at once. */}}
{{- $isHelmInstalling := lookup "v1" "Namespace" "" "kube-system" }}
{{- if and $isHelmInstalling (not .Values.outside) (ne (.Values.uninstallJob).enabled false) }}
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
  # One that cannot start must not uninstall hubgate at some later time.
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{ omit (.Values.podLabels | default dict) "app.kubernetes.io/name" | toJson }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      {{- with (.Values.affinity).nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      restartPolicy: Never
      serviceAccountName: hubgate-uninstall
      {{- $overrides := pick (.Values.podSpec | default dict) "imagePullSecrets" "nodeSelector" "tolerations" "securityContext" }}
      {{- mergeOverwrite (include "hubgate.podSettings" . | fromYaml) $overrides | toYaml | nindent 6 }}
      containers:
      - name: uninstall
        {{- include "hubgate.containerSettings" . | nindent 8 }}
        args: [uninstall, --held={{ (.Values.uninstallJob).held | default "delete" }}]
{{- end }}
