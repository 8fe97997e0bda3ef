{{- $host := .Values.outside | splitList ":" | first }}
{{- $port := include "hubgate.servicePort" . }}
{{- /* An API server that routes to endpoints, as that of k3s does, refuses an ExternalName. */}}
{{- $isAddress := and (regexMatch "^[0-9]+([.][0-9]+){3}$" $host) (not (hasPrefix "127." $host)) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
spec:
{{- if not .Values.outside }}
  selector:
    {{- include "hubgate.labels" . | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: https}
  - {name: metrics, port: 8080, targetPort: metrics}
{{- else if not $isAddress }}
  type: ExternalName
  externalName: {{ $host | quote }}
{{- else }}
  ports:
  - {name: https, port: {{ $port }}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
    kubernetes.io/service-name: hubgate
addressType: IPv4
endpoints:
- addresses: [{{ $host | quote }}]
ports:
- {name: https, port: {{ $port }}}
---
# Older API servers route by this kind.
apiVersion: v1
kind: Endpoints
metadata:
  {{- include "hubgate.metadata" "hubgate" | nindent 2 }}
    endpointslice.kubernetes.io/skip-mirror: "true"
subsets:
- addresses: [{ip: {{ $host | quote }}}]
  ports: [{name: https, port: {{ $port }}}]
{{- end }}
