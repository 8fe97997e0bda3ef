{{- /* Assembles parts.yaml, which `make manifests` writes from the same source as `hubgate manifests`. */}}
{{- if ne .Release.Namespace "hubgate-system" }}{{ fail "hubgate must be installed with --namespace hubgate-system" }}{{ end }}
{{- $values := .Values }}
{{- if not $values.enable }}{{ fail "enable is empty" }}{{ end }}
{{- $parts := .Files.Get "parts.yaml" | fromYaml }}
{{- $mode := ternary "observe" "enforce" $values.observe }}

{{- $known := dict }}
{{- $enabled := list }}
{{- $delivers := false }}
{{- $servesApi := false }}
{{- range $parts.integrations }}
  {{- $_ := set $known .name . }}
  {{- if has .name $values.enable }}
    {{- $enabled = append $enabled . }}
    {{- $delivers = or $delivers .delivers }}
    {{- $servesApi = or $servesApi .servesApi }}
  {{- end }}
{{- end }}
{{- range $values.enable }}
  {{- if not (hasKey $known .) }}{{ fail (print "enable: there is no integration " .) }}{{ end }}
{{- end }}
{{- range $values.standalone }}
  {{- if not (and (has . $values.enable) (dig . "rbac" "standalone" false $known)) }}{{ fail (print "standalone: " . " is not enabled, or cannot stand alone") }}{{ end }}
{{- end }}

{{- $flags := list (print "--enable=" (join "," $values.enable)) }}
{{- if $values.standalone }}{{ $flags = append $flags (print "--standalone=" (join "," $values.standalone)) }}{{ end }}
{{- if $values.observe }}{{ $flags = append $flags "--observe" }}{{ end }}
{{- if ne $values.fleetNamespace "cattle-fleet-system" }}{{ $flags = append $flags (print "--fleet-namespace=" $values.fleetNamespace) }}{{ end }}
{{- $port := ternary (splitList ":" $values.outside | last | atoi) 443 (ne $values.outside "") }}

{{- $objects := $parts.operators }}
{{- range get (ternary $parts.baseDelivering $parts.base $delivers) $mode }}
  {{- if and (eq .kind "Service") $values.outside }}
    {{- $_ := set . "spec" (dict "type" "ExternalName" "externalName" (splitList ":" $values.outside | first)) }}
  {{- end }}
  {{- if ne .kind "Namespace" }}{{ $objects = append $objects . }}{{ end }}
{{- end }}

{{- $crds := $parts.crds }}
{{- range $enabled }}
  {{- $crds = concat $crds .crds }}
  {{- $standsAlone := and (has .name $values.standalone) (not $values.observe) }}
  {{- $objects = concat $objects (get .rbac (ternary "standalone" $mode $standsAlone)) }}
{{- end }}

{{- /* Uninstalling the chart must not delete policies and exports. */}}
{{- range $crds }}
  {{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
  {{- $objects = append $objects . }}
{{- end }}

{{- range $index, $configuration := $parts.configurations }}
  {{- $webhooks := list }}
  {{- range $enabled }}
    {{- range (index (get .configurations $mode) $index).webhooks }}
      {{- $_ := set .clientConfig.service "port" $port }}
      {{- $webhooks = append $webhooks . }}
    {{- end }}
  {{- end }}
  {{- /* Each join protocol brings the one webhook of invitations. */}}
  {{- $_ := set $configuration "webhooks" (uniq $webhooks) }}
  {{- $_ := set $configuration.metadata.annotations "hubgate.dev/flags" (join " " $flags) }}
  {{- $objects = append $objects $configuration }}
{{- end }}

{{- if $servesApi }}
  {{- $service := first $parts.apiService }}
  {{- $_ := set $service.spec.service "port" $port }}
  {{- $objects = append $objects $service }}
{{- end }}

{{- if not $values.outside }}
  {{- $deployment := first $parts.deployment }}
  {{- $pod := mergeOverwrite $deployment.spec.template.spec $values.podSpec }}
  {{- $container := first $pod.containers }}
  {{- if $values.tlsSecret }}
    {{- $flags = append $flags "--tls-dir=/tls" }}
    {{- $_ := set $pod "volumes" (append ($pod.volumes | default list) (dict "name" "tls" "secret" (dict "secretName" $values.tlsSecret))) }}
    {{- $_ := set $container "volumeMounts" (list (dict "name" "tls" "mountPath" "/tls" "readOnly" true)) }}
  {{- end }}
  {{- $_ := set $deployment.spec "replicas" $values.replicas }}
  {{- $_ := set $container "image" $values.image }}
  {{- $_ := set $container "args" (concat (list "serve") $flags $values.extraArgs) }}
  {{- $_ := mergeOverwrite $container.resources $values.resources }}
  {{- $objects = concat $objects $parts.deployment }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
