apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: hubgate-self-signed, namespace: hubgate-system}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hubgate-ca, namespace: hubgate-system}
spec:
  isCA: true
  commonName: hubgate-ca
  secretName: hubgate-ca
  duration: 87600h
  # A renewed CA keeps its key, so that what it has signed stays trusted.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: hubgate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: hubgate-ca, namespace: hubgate-system}
spec: {ca: {secretName: hubgate-ca}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hubgate, namespace: hubgate-system}
spec:
  dnsNames: [hubgate.hubgate-system.svc]
  secretName: hubgate-tls
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: hubgate-ca}
