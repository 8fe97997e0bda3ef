apiVersion: v1
kind: Namespace
metadata: {name: c-member}
---
apiVersion: v1
kind: Namespace
metadata: {name: c-member-p-shop}
---
apiVersion: management.cattle.io/v3
kind: Project
metadata: {name: p-shop, namespace: c-member}
spec: {clusterName: c-member, displayName: Shop}
status: {backingNamespace: c-member-p-shop}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: c-member-p-shop, labels: {hubgate.dev/project-secret: "true"}}
stringData: {password: example}
