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
    - {name: Failed, type: integer, jsonPath: .status.failed}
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
                !has(self.token) || !has(self.token.renewBefore) ||
                duration(self.token.renewBefore.replace('d', 'h')).getSeconds() * (self.token.renewBefore.endsWith('d') ? 24 : 1) <
                (has(self.token.ttl) ? duration(self.token.ttl.replace('d', 'h')).getSeconds() * (self.token.ttl.endsWith('d') ? 24 : 1) :
                self.source.kind == 'Verrazzano' ? 4 * 3600 : 24 * 3600)
              message: renewBefore must be shorter than ttl
              fieldPath: .token.renewBefore
            properties:
              source:
                description: The clusters to register.
                type: object
                required: [kind]
                properties:
                  kind:
                    description: Whose cluster objects. It cannot change.
                    type: string
                    enum: [Verrazzano, Rancher, ClusterAPI, Fleet]
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: create another export for another kind}
                  selector:
                    description: Picks among them by label. Left out, it picks all.
                    type: object
                    properties:
                      matchLabels: {type: object, additionalProperties: {type: string}}
                      matchExpressions:
                        type: array
                        maxItems: 100
                        items:
                          type: object
                          required: [key, operator]
                          x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                          properties:
                            key: {type: string}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string}}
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
                    description: Limits Argo CD to these namespaces. For ClusterAPI and Fleet, the role is bound in them alone.
                    type: array
                    items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
              token:
                description: The tokens' life and rights.
                type: object
                properties:
                  ttl:
                    description: The life to ask for. The default is 24h, and 4h for Verrazzano.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                    x-kubernetes-validations:
                    - rule: >-
                        self.endsWith('d') ? int(self.replace('d', '')) >= 1 && int(self.replace('d', '')) <= 365 :
                        duration(self) >= duration('10m') && duration(self) <= duration('8760h')
                      message: ttl must be from 10m to 8760h
                  renewBefore:
                    description: How long before its end a token is replaced. The default is a quarter of its life.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                  gracePeriod:
                    description: How long a replaced token still works. The default is 5m.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                    x-kubernetes-validations:
                    - rule: "self.endsWith('d') ? int(self.replace('d', '')) <= 365 : duration(self) <= duration('8760h')"
                      message: gracePeriod must be at most 8760h
                  role:
                    description: >-
                      A ClusterRole of the member (cluster-admin), or a Rancher role template (cluster-owner).
                      One that cannot list every kind needs Argo CD's setting resource.respectRBAC.
                    type: string
                    minLength: 1
              rancher:
                description: For source kind Rancher.
                type: object
                required: [url, credentialsSecretRef]
                properties:
                  url:
                    description: Rancher's address, as both hubgate and Argo CD reach it.
                    type: string
                    pattern: '^https://[^@?#\s]+$'
                  credentialsSecretRef:
                    description: A Secret with an API key in token, or with username and password; and ca.crt for a private CA.
                    type: object
                    required: [namespace, name]
                    properties:
                      namespace: {type: string, minLength: 1}
                      name: {type: string, minLength: 1}
              adopt:
                description: Take over an existing Secret for the same server in place, keeping its names.
                type: boolean
              prune:
                description: Delete the Secret of a cluster that the selector no longer picks.
                type: boolean
          status:
            description: How the selected clusters are doing.
            type: object
            properties:
              clusters: {type: integer, description: How many are selected.}
              ready: {type: integer, description: How many have a working token in Argo CD.}
              pending: {type: integer, description: How many are waiting or paused.}
              failed: {type: integer, description: How many have a problem.}
              conditions:
                description: Ready names the first few problems.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer}
