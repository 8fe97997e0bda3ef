{{- /* `make manifests` writes files/crds.yaml. These CRDs come with an integration, and the others always. */}}
{{- $integrations := dict "ArgoCDExport" "argocd" "CredentialExport" "exports" "SecretExport" "secret-exports" }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $integration := get $integrations $crd.spec.names.kind }}
{{- if or (not $integration) (has $integration $.Values.enable) }}
{{- /* Uninstalling the chart must not delete policies and exports. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
