{{- $copy := required "this Fleet agent is too old to read a chart's values from a Secret" .Values.copy | deepCopy }}
{{- $namespace := $copy.metadata.namespace }}
{{- $parcel := index $copy.metadata.annotations "hubgate.dev/parcel" }}

{{- /* Helm would create the namespace. In Fleet's dry run, which writes nothing, no lookup finds anything. */}}
{{- if and (lookup "v1" "Namespace" "" "kube-system") (not (lookup "v1" "Namespace" "" $namespace)) }}
{{- fail "hubgate: the namespace does not exist" }}
{{- end }}

{{- /* Helm would take over anyone's Secret. */}}
{{- with lookup "v1" "Secret" $namespace $copy.metadata.name }}
{{- if ne (dig "metadata" "annotations" "hubgate.dev/parcel" "" .) $parcel }}
{{- fail "hubgate: the Secret is someone else's" }}
{{- end }}
{{- end }}

{{- /* Helm would delete whichever Secret has the name by then. So it deletes only this owner, and the copy follows. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $parcel }}
  namespace: {{ quote $namespace }}

{{- /* The owner has no UID before the first deployment, so the copy comes with the second. */}}
{{- with lookup "v1" "ConfigMap" $namespace $parcel }}
{{- $owner := dict "apiVersion" "v1" "kind" "ConfigMap" "name" $parcel "uid" .metadata.uid }}
{{- $_ := set $copy.metadata "ownerReferences" (list $owner) }}
{{- $_ := set $copy.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $copy }}
{{- end }}
