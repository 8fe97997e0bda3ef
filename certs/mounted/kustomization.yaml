apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: Deployment, name: hubgate}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-dir=/tls}
    - {op: add, path: /spec/template/spec/containers/0/volumeMounts, value: [{name: tls, mountPath: /tls, readOnly: true}]}
    - {op: add, path: /spec/template/spec/volumes, value: [{name: tls, secret: {secretName: hubgate-tls}}]}
