apiVersion: hubgate.dev/v1alpha1
kind: CredentialExport
metadata: {name: flux}
spec:
  source: {kind: ClusterAPI, selector: {matchLabels: {env: prod}}}
  token: {role: cluster-admin, namespaces: [shop]}
  target: {format: Flux}
