apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
