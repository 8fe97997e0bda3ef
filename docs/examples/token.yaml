apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRegistrationToken
metadata: {name: stores, namespace: fleet-default}
spec: {ttl: 2160h}
