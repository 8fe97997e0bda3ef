{{- /* Not empty if the release has an uninstall Job. */}}
{{- define "hubgate.hasUninstallJob" -}}
{{- /* Empty under `helm template`, whose output may go to a tool that knows no hooks and would run the Job at once. */}}
{{- $isHelmInstalling := lookup "v1" "Namespace" "" "kube-system" }}
{{- if and $isHelmInstalling (not .Values.outside) .Values.uninstallJob.enabled }}true{{ end }}
{{- end }}

{{- /* It takes a list of the object's name, its hook and its weight. */}}
{{- define "hubgate.hookMetadata" -}}
name: {{ index . 0 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-weight: {{ index . 2 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
  helm.sh/hook-output-log-policy: hook-failed
{{- end }}

{{- /* A Job that runs hubgate with `args` where the server would run, as `account` if there is one. */}}
{{- define "hubgate.jobSpec" -}}
{{- $values := .root.Values -}}
backoffLimit: 2
# One that cannot start must not run at some later time.
activeDeadlineSeconds: 240
template:
  metadata:
    labels: {{ omit ($values.podLabels | default dict) "app.kubernetes.io/name" | toJson }}
    annotations: {{ $values.podAnnotations | default dict | toJson }}
  spec:
    {{- with ($values.affinity).nodeAffinity }}
    affinity: {nodeAffinity: {{ toJson . }}}
    {{- end }}
    restartPolicy: Never
    {{- if .account }}
    serviceAccountName: {{ .account }}
    {{- else }}
    automountServiceAccountToken: false
    {{- end }}
    {{- $overrides := pick ($values.podSpec | default dict) "imagePullSecrets" "nodeSelector" "tolerations" "securityContext" }}
    {{- mergeOverwrite (include "hubgate.podSettings" .root | fromYaml) $overrides | toYaml | nindent 4 }}
    containers:
    - name: hubgate
      {{- include "hubgate.containerSettings" .root | nindent 6 }}
      args: {{ toJson .args }}
{{- end }}
