# Written by `hubgate manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- base.yaml
- crds.yaml
- rbac-fleet.yaml
- rbac-ocm.yaml
- rbac-api.yaml
- rbac-operators.yaml
- deployment.yaml
- webhooks.yaml
- apiservice.yaml
