apiVersion: v2
name: hubgate
description: The front door of a multi-cluster Kubernetes hub
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
