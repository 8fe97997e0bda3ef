apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: credentialexports.hubgate.dev
spec:
  group: hubgate.dev
  names: {kind: CredentialExport, listKind: CredentialExportList, plural: credentialexports, singular: credentialexport}
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Source, type: string, jsonPath: .spec.source.kind}
    - {name: Format, type: string, jsonPath: .spec.target.format}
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
        description: Gives a program on the hub a short-lived token for each of some clusters, and rotates those.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name becomes a label value, so it can have at most 63 characters
        properties:
          metadata: {type: object}
          spec:
            description: Which clusters, for whom, with what tokens.
            type: object
            required: [source, target]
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
            - rule: >-
                has(self.token) && (has(self.token.role) || has(self.token.rules)) ||
                self.target.format in ['Kueue', 'Istio'] && !(has(self.token) && has(self.token.namespaces))
              message: give role or rules; only the formats Kueue and Istio have default rights, for the whole cluster
              fieldPath: .token
            - rule: >-
                !(self.source.kind in ['Rancher', 'Verrazzano']) ||
                has(self.token) && has(self.token.role) && !has(self.token.namespaces)
              message: a token from Rancher needs a role template in role, and takes no rules or namespaces
              fieldPath: .token
            properties:
              target:
                description: Where the Secrets go, and in which form.
                type: object
                required: [format]
                x-kubernetes-validations:
                # Before Kubernetes 1.31, CEL's reserved words must be escaped.
                - rule: has(self.__namespace__) || self.format in ['Flux', 'Kueue', 'Istio']
                  message: this format has no usual namespace, so name one
                  fieldPath: .namespace
                - rule: "!has(self.key) || self.format == 'Kubeconfig'"
                  message: key is for the format Kubeconfig alone
                  fieldPath: .key
                - rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)
                  message: a Secret keeps its name, so create another export for other names
                  fieldPath: .name
                properties:
                  format:
                    description: Whose form the Secrets have. It cannot change.
                    type: string
                    enum: [Kubeconfig, Token, Flux, Kueue, Istio, ClusterProfile]
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: create another export for another format}
                  namespace:
                    description: Where the Secrets go. For Flux, Kueue and Istio the default is that program's usual one.
                    type: string
                    pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                  name:
                    description: >-
                      Each Secret's name, in which {export}, {cluster} and {namespace} stand for the names of the export,
                      the cluster and the cluster's namespace. It cannot change.
                    type: string
                    maxLength: 253
                    pattern: '^([a-z0-9]|[{](export|cluster|namespace)[}])([-.]*([a-z0-9]|[{](export|cluster|namespace)[}]))*$'
                    x-kubernetes-validations:
                    - {rule: "self.contains('{cluster}')", message: "each cluster needs a name of its own, so use {cluster}"}
                  key:
                    description: The data key of the format Kubeconfig. The default is kubeconfig.
                    type: string
                    pattern: '^[a-zA-Z0-9_][-._a-zA-Z0-9]{0,252}$'
                  copyLabels:
                    description: The keys of the cluster's labels that its Secret gets too.
                    type: array
                    maxItems: 100
                    items: {type: string}
              prune:
                description: Delete the Secret of a cluster that the selector no longer picks.
                type: boolean
              token:
                description: The tokens' life and rights.
                type: object
                x-kubernetes-validations:
                - rule: "!(has(self.role) && has(self.rules))"
                  message: give role or rules, and not both
                  fieldPath: .rules
                - rule: "!has(self.namespaces) || !has(self.rules) || self.rules.all(rule, !has(rule.nonResourceURLs))"
                  message: nonResourceURLs cannot be confined to namespaces
                  fieldPath: .namespaces
                properties:
                  role:
                    description: A ClusterRole of the member, or a Rancher role template.
                    type: string
                    minLength: 1
                  rules:
                    description: In place of a role, the rules of a ClusterRole that hubgate makes on the member.
                    type: array
                    minItems: 1
                    maxItems: 200
                    items:
                      type: object
                      required: [verbs]
                      x-kubernetes-validations:
                      - rule: >-
                          has(self.nonResourceURLs) ? !has(self.apiGroups) && !has(self.resources) && !has(self.resourceNames) :
                          has(self.apiGroups) && has(self.resources)
                        message: a rule needs apiGroups and resources, or else nonResourceURLs alone
                      properties:
                        verbs: {type: array, minItems: 1, items: {type: string, minLength: 1}}
                        apiGroups: {type: array, minItems: 1, items: {type: string}}
                        resources: {type: array, minItems: 1, items: {type: string, minLength: 1}}
                        resourceNames: {type: array, minItems: 1, items: {type: string, minLength: 1}}
                        nonResourceURLs: {type: array, minItems: 1, items: {type: string, minLength: 1}}
                  namespaces:
                    description: Confines the rights to these namespaces of the member. Left out, they hold in all of it.
                    type: array
                    minItems: 1
                    maxItems: 1000
                    items: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
