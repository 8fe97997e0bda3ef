apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: argocdexports.hubgate.dev
spec:
  group: hubgate.dev
  names: {kind: ArgoCDExport, listKind: ArgoCDExportList, plural: argocdexports, singular: argocdexport}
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
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Registers clusters in Argo CD, with short-lived tokens that rotate.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name becomes a label value, so it can have at most 63 characters
        properties:
          metadata: {type: object}
          spec:
            description: Which clusters, into which Argo CD, with what tokens.
            type: object
            required: [source]
            x-kubernetes-validations:
            - rule: has(self.rancher) == (self.source.kind == 'Rancher')
              message: rancher is needed for source kind Rancher, and for no other
              fieldPath: .rancher
            - rule: >-
                (has(self.token) && has(self.token.accountNamespace) ? self.token.accountNamespace : '') ==
                (has(oldSelf.token) && has(oldSelf.token.accountNamespace) ? oldSelf.token.accountNamespace : '')
              message: the accounts stay where they are, so create another export for another namespace
              fieldPath: .token.accountNamespace
            - rule: >-
                !has(self.token) || !has(self.token.renewBefore) ||
                duration(self.token.renewBefore.replace('d', 'h')).getSeconds() * (self.token.renewBefore.endsWith('d') ? 24 : 1) <
                (has(self.token.ttl) ? duration(self.token.ttl.replace('d', 'h')).getSeconds() * (self.token.ttl.endsWith('d') ? 24 : 1) :
                self.source.kind == 'Verrazzano' ? 4 * 3600 : 24 * 3600)
              message: renewBefore must be shorter than ttl
              fieldPath: .token.renewBefore
            properties:
              argoCD:
                description: Where the cluster Secrets go, and what they say.
                type: object
                properties:
                  namespace:
                    description: Argo CD's namespace. The default is argocd.
                    type: string
                    pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                  copyLabels:
                    description: The keys of the cluster's labels that its Secret gets too.
                    type: array
                    items: {type: string}
                  project:
                    description: >-
                      Adds the clusters to this AppProject. Any other project whose destinations match can use them too,
                      unless it sets permitOnlyProjectScopedClusters.
                    type: string
                  namespaces:
                    description: Limits Argo CD to these namespaces. For ClusterAPI, Fleet and OCM, the role is bound in them alone.
                    type: array
                    items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
              adopt:
                description: Take over an existing Secret for the same server in place, keeping its names.
                type: boolean
              prune:
                description: Delete the Secret of a cluster that the selector no longer picks.
                type: boolean
              token:
                description: The tokens' life and rights.
                type: object
                properties:
                  role:
                    description: >-
                      A ClusterRole of the member (cluster-admin), or a Rancher role template (cluster-owner).
                      One that cannot list every kind needs Argo CD's setting resource.respectRBAC.
                    type: string
                    minLength: 1
