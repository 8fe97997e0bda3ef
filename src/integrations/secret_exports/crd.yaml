apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: secretexports.hubgate.dev
spec:
  group: hubgate.dev
  names: {kind: SecretExport, listKind: SecretExportList, plural: secretexports, singular: secretexport}
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Source, type: string, jsonPath: .spec.source.kind}
    - {name: Clusters, type: integer, jsonPath: .status.clusters}
    - {name: Ready, type: integer, jsonPath: .status.ready}
    - {name: Pending, type: integer, jsonPath: .status.pending}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Out-Of-Reach, type: integer, jsonPath: .status.outOfReach}
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Via, type: string, jsonPath: .spec.via, priority: 1}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Copies one Secret into namespaces of many clusters, and keeps the copies right.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name becomes a label value, so it can have at most 63 characters
        properties:
          metadata: {type: object}
          spec:
            description: Which Secret, into which namespaces of which clusters.
            type: object
            required: [secretRef, source, namespaces]
            x-kubernetes-validations:
            - rule: has(self.rancher) == (self.source.kind == 'Rancher')
              message: rancher is needed for source kind Rancher, and for no other
              fieldPath: .rancher
            - rule: "!has(self.via) || self.via != 'Agent' || self.source.kind in ['Fleet', 'OCM']"
              message: only clusters of source kind Fleet or OCM have an agent
              fieldPath: .via
            - rule: "!has(self.via) || self.via != 'Agent' || !has(self.namespaces.selector)"
              message: the hub cannot see the namespaces behind an agent, so give their names
              fieldPath: .namespaces.selector
            - rule: "!has(self.via) || self.via != 'Agent' || !has(self.namespaces.names) || size(self.namespaces.names) <= 20"
              message: an agent takes at most 20 namespaces for one export
              fieldPath: .namespaces.names
            properties:
              secretRef:
                description: The Secret on the hub. Whoever writes this spec must be allowed to read it.
                type: object
                required: [namespace, name]
                properties:
                  namespace: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
                  name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
              via:
                description: Direct, the default, has hubgate dial each member. Agent sends the Secret with the work that the member's agent fetches.
                type: string
                enum: [Direct, Agent]
              name:
                description: The name of the copies. The default is the Secret's own.
                type: string
                maxLength: 253
                pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
              namespaces:
                description: The namespaces of each member that get a copy. Either field picks one.
                type: object
                x-kubernetes-validations:
                - rule: has(self.selector) || has(self.names) && size(self.names) > 0
                  message: give names, a selector or both
                properties:
                  names:
                    description: Picks namespaces by name, once they exist.
                    type: array
                    maxItems: 1000
                    items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
                  selector:
                    description: Picks namespaces by label. An empty one picks all.
