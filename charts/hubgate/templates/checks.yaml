{{- /* What values.schema.json cannot say. */}}
{{- if ne .Release.Namespace "hubgate-system" }}
  {{- fail "hubgate must be installed with --namespace hubgate-system" }}
{{- end }}
{{- range .Values.standalone }}
  {{- if not (has . $.Values.enable) }}
    {{- fail (print "standalone: " . " is not in enable") }}
  {{- end }}
{{- end }}
{{- if and .Values.hostNetwork (eq (int .Values.ports.https) 10250) }}
  {{- fail "hostNetwork: the kubelet has port 10250 there, so set ports.https too" }}
{{- end }}
{{- if eq (int .Values.ports.https) (int .Values.ports.metrics) }}
  {{- fail "ports.https and ports.metrics must differ" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" (.Values.image.repository | default "") }}
  {{- fail "image.repository must not end in a tag or a digest; set image.tag or image.digest" }}
{{- end }}
{{- if and .Values.outside .Values.serviceMonitor.enabled }}
  {{- fail "serviceMonitor: with outside there are no pods to scrape" }}
{{- end }}
