{{- /* Assembles parts.yaml, which `make manifests` writes from the same source as `hubgate manifests`. */}}
{{- if ne .Release.Namespace "hubgate-system" }}{{ fail "hubgate must be installed with --namespace hubgate-system" }}{{ end }}
{{- $values := .Values }}
{{- $parts := .Files.Get "parts.yaml" | fromYaml }}
{{- $mode := get $parts.modes (ternary "observe" "enforce" $values.observe) }}
{{- if not $values.enable }}{{ fail "enable is empty" }}{{ end }}
{{- range $values.enable }}
  {{- if not (hasKey $mode (print "rbac-" .)) }}{{ fail (print "enable: there is no integration " .) }}{{ end }}
{{- end }}
{{- range $values.standalone }}
  {{- if or (not (has . $values.enable)) (has . (list "api" "argocd")) }}{{ fail (print "standalone: " . " is not enabled, or cannot stand alone") }}{{ end }}
{{- end }}

{{- $flags := list (print "--enable=" (join "," $values.enable)) }}
{{- if $values.standalone }}{{ $flags = append $flags (print "--standalone=" (join "," $values.standalone)) }}{{ end }}
{{- if $values.observe }}{{ $flags = append $flags "--observe" }}{{ end }}
{{- if ne $values.fleetNamespace "cattle-fleet-system" }}{{ $flags = append $flags (print "--fleet-namespace=" $values.fleetNamespace) }}{{ end }}
{{- $port := ternary (splitList ":" $values.outside | last | atoi) 443 (ne $values.outside "") }}

{{- $delivers := or (has "argocd" $values.enable) (has "azure" $values.enable) (has "project-secrets" $values.enable) }}
{{- $objects := get $parts.shared "rbac-operators" }}
{{- range get $mode (ternary "base-delivering" "base" $delivers) }}
  {{- if and (eq .kind "Service") $values.outside }}
    {{- $_ := set . "spec" (dict "type" "ExternalName" "externalName" (splitList ":" $values.outside | first)) }}
  {{- end }}
  {{- if ne .kind "Namespace" }}{{ $objects = append $objects . }}{{ end }}
{{- end }}

{{- /* Uninstalling the chart must not delete policies and exports. */}}
{{- range $parts.shared.crds }}
  {{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
  {{- if or (eq .spec.names.kind "JoinPolicy") (has "argocd" $values.enable) }}{{ $objects = append $objects . }}{{ end }}
{{- end }}

{{- range uniq $values.enable }}
  {{- $from := ternary $parts.modes.standalone $mode (and (has . $values.standalone) (not $values.observe)) }}
  {{- $objects = concat $objects (get $from (print "rbac-" .)) }}
{{- end }}

{{- range $index, $configuration := get $mode "webhooks-api" }}
  {{- $webhooks := list }}
  {{- range $integration := list "fleet" "ocm" "azure" }}
    {{- if has $integration $values.enable }}
      {{- range (index (get $mode (print "webhooks-" $integration)) $index).webhooks }}
        {{- $_ := set .clientConfig.service "port" $port }}
        {{- $webhooks = append $webhooks . }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $configuration "webhooks" $webhooks }}
  {{- $_ := set $configuration.metadata.annotations "hubgate.dev/flags" (join " " $flags) }}
  {{- $objects = append $objects $configuration }}
{{- end }}

{{- if has "api" $values.enable }}
  {{- $service := first $parts.shared.apiservice }}
  {{- $_ := set $service.spec.service "port" $port }}
  {{- $objects = append $objects $service }}
{{- end }}

{{- if not $values.outside }}
  {{- $deployment := first $parts.shared.deployment }}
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
  {{- $objects = concat $objects $parts.shared.deployment }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
