{{- /* Fails an install before it has made anything, if the image that the uninstall Job would need cannot run. */}}
{{- if include "hubgate.hasUninstallJob" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hubgate.hookMetadata" (list "hubgate-image-check" "pre-install" 0) | nindent 2 }}
  namespace: hubgate-system
spec:
  {{- include "hubgate.jobSpec" (dict "root" . "args" (list "--version")) | nindent 2 }}
{{- end }}
