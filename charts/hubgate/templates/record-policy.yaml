{{- /* Keeps a tenant who may do anything in a workspace from changing its records. It stays as long as they do. */}}
{{- if not .Values.observe }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clusterrecords.hubgate.dev
  annotations:
    helm.sh/resource-policy: keep
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [hubgate.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [clusterrecords]
  validations:
  - expression: >-
      authorizer.group('hubgate.dev').resource('clusterrecords').check(request.operation == 'CREATE' ? 'create' : 'delete').allowed()
    message: a ClusterRecord is written by hubgate alone; to restore or delete one, you need that right in every namespace
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: clusterrecords.hubgate.dev
  annotations:
    helm.sh/resource-policy: keep
  labels:
    {{- include "hubgate.labels" . | nindent 4 }}
spec:
  policyName: clusterrecords.hubgate.dev
  validationActions: [Deny]
{{- end }}
