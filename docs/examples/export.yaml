apiVersion: hubgate.dev/v1alpha1
kind: ArgoCDExport
metadata: {name: production}
spec:
  source: {kind: ClusterAPI, selector: {matchLabels: {env: prod}}}
  argoCD: {namespace: argocd, copyLabels: [env]}
