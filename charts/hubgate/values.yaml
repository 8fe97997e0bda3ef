# The same as the flags of `hubgate manifests`.
enable: [fleet, ocm, api]
standalone: []
observe: false
fleetNamespace: cattle-fleet-system
image: hubgate:0.1.0
# HOST:PORT of a hubgate that runs outside the cluster; there is then no Deployment.
outside: ""

# More flags for `hubgate serve`, such as --silent-after=2h.
extraArgs: []
replicas: 2
# Merged over the built-in requests and limits.
resources: {}
# Merged into the pod's spec: tolerations, nodeSelector, priorityClassName, imagePullSecrets.
podSpec: {}
# A Secret with tls.crt, tls.key and ca.crt to serve instead of hubgate's own certificate.
tlsSecret: ""

networkPolicy:
  enabled: false
  # NetworkPolicy peers. Empty allows every source to that port.
  apiServers: []
  scrapers: []
