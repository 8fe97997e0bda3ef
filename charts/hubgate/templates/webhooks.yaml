{{- $enable := .Values.enable }}
{{- $hasOurKeys := include "hubgate.cel.hasOurKeys" . }}
{{- $altersOurKeys := include "hubgate.cel.altersOurKeys" . }}
{{- $isMereApprover := include "hubgate.cel.isMereApprover" . }}

{{- range $phase, $kind := dict "mutate" "MutatingWebhookConfiguration" "validate" "ValidatingWebhookConfiguration" }}
{{- $status := ternary "status" "" (eq $phase "validate") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: hubgate
  labels:
    {{- include "hubgate.labels" $ | nindent 4 }}
  annotations:
    # `hubgate doctor` checks the install against them.
    hubgate.dev/flags: {{ include "hubgate.flags" $ | quote }}
webhooks:
{{- if or (has "fleet" $enable) (has "ocm" $enable) }}
{{- $writesStatus := "(has(request.subResource) && request.subResource == 'status')" }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "hubgate.dev/v1alpha1" "resource" "joininvitations" "subresource" $status
  "onCreate" "true"
  "onUpdate" (printf "%s || object.spec != oldObject.spec || %s" $writesStatus $altersOurKeys)) }}
{{- end }}

{{- if has "fleet" $enable }}
{{- $manager := "object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('')" }}
{{- $oldManager := replace "object." "oldObject." $manager }}
{{- $altersARequest := printf "'hubgate' in [%[1]s, %[2]s] && (%[1]s != %[2]s || object.?spec != oldObject.?spec)" $manager $oldManager }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "fleet.cattle.io/v1alpha1" "resource" "clusterregistrations"
  "onCreate" (printf "%s in ['', 'hubgate'] || %s" $manager $hasOurKeys)
  "onUpdate" (printf "%s || (%s) || %s" $altersOurKeys $altersARequest $isMereApprover)) }}
{{- $namespace := "object.?status[?'namespace'].orValue('')" }}
{{- $oldNamespace := replace "object." "oldObject." $namespace }}
{{- $isAgent := printf "['cluster-', %s + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))" $oldNamespace }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "fleet.cattle.io/v1alpha1" "resource" "clusters" "subresource" $status
  "onCreate" $hasOurKeys
  "onUpdate" (printf "%s || (%s != %s && %s) || %s" $altersOurKeys $namespace $oldNamespace $isAgent $isMereApprover)) }}
{{- end }}

{{- if has "ocm" $enable }}
{{- $cluster := "object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('')" }}
{{- $isNotGrpc := "object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc'" }}
{{- $callerIsAgent := include "hubgate.cel.isAgent" (dict "user" "request.userInfo.username" "cluster" $cluster) }}
{{- $senderIsAgent := include "hubgate.cel.isAgent" (dict "user" "object.spec.username" "cluster" $cluster) }}
{{- $isDecided := "?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])" }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "certificates.k8s.io/v1" "resource" "certificatesigningrequests" "subresource" "approval"
  "onCreate" (printf "%s && !%s" $isNotGrpc $callerIsAgent)
  "onUpdate" (printf "%s && !%s && (%s || (object.%s && !oldObject.%s))" $isNotGrpc $senderIsAgent $altersOurKeys $isDecided $isDecided)) }}
  objectSelector:
    matchExpressions:
    - {key: open-cluster-management.io/cluster-name, operator: Exists}
    - {key: open-cluster-management.io/addon-name, operator: DoesNotExist}
{{- $switchesOn := "object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)" }}
{{- $isAgent := include "hubgate.cel.isAgent" (dict "user" "request.userInfo.username" "cluster" "object.metadata.name") }}
{{- $relabels := "object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})" }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "cluster.open-cluster-management.io/v1" "resource" "managedclusters"
  "onCreate" "true"
  "onUpdate" (printf "%s || (%s) || (%s && %s)" $altersOurKeys $switchesOn $isAgent $relabels)) }}
{{- end }}

{{- if has "secret-exports" $enable }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "hubgate.dev/v1alpha1" "resource" "secretexports"
  "onCreate" "true"
  "onUpdate" (printf "object.spec != oldObject.spec || %s" $altersOurKeys)) }}
{{- end }}

{{- if and (has "azure" $enable) (eq $phase "validate") }}
{{- range list "azureclusters" "azuremanagedcontrolplanes" }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "infrastructure.cluster.x-k8s.io/v1beta1" "resource" .
  "onCreate" "object.?spec.?identityRef.hasValue()"
  "onUpdate" "object.?spec.?identityRef != oldObject.?spec.?identityRef") }}
{{- end }}
{{ include "hubgate.webhook" (dict "root" $ "phase" $phase
  "apiVersion" "infrastructure.cluster.x-k8s.io/v1beta1" "resource" "azureclusteridentities"
  "onCreate" "true"
  "onUpdate" "object.?spec != oldObject.?spec") }}
{{- end }}
{{- end }}
