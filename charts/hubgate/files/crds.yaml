# Written by `make manifests`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: joinpolicies.hubgate.dev
spec:
  group: hubgate.dev
  names: {kind: JoinPolicy, listKind: JoinPolicyList, plural: joinpolicies, singular: joinpolicy}
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Priority, type: integer, jsonPath: .spec.priority}
    - {name: Action, type: string, jsonPath: .spec.action}
    - {name: Rejoin, type: string, jsonPath: .spec.rejoin}
    - {name: Clusters, type: integer, jsonPath: .status.clusters}
    - {name: Max, type: integer, jsonPath: .spec.maxClusters}
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Expires, type: string, jsonPath: .spec.expires, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Decides which clusters may join. The matching policy of highest priority decides; on a tie, the strictest.
        type: object
        required: [spec]
        properties:
          spec:
            description: Whom the policy is for, and what it does with them.
            type: object
            required: [action]
            x-kubernetes-validations:
            - rule: self.action != 'Refuse' || !has(self.rejoin) || self.rejoin == 'Refuse'
              message: action Refuse refuses rejoins too
              fieldPath: .rejoin
            properties:
              priority:
                description: Higher wins.
                type: integer
                format: int32
                minimum: -2147483648
                maximum: 2147483647
                default: 0
              match:
                description: Every field that is given must match. In lists, * stands for any text. With an empty list a Grant matches nobody; a Hold or Refuse ignores it.
                type: object
                x-kubernetes-validations:
                - rule: >-
                    !has(self.protocols) || size(self.protocols) == 0 || 'fleet' in self.protocols ||
                    !(has(self.preCreated) || (has(self.workspaces) && size(self.workspaces) > 0) ||
                    (has(self.tokens) && size(self.tokens) > 0))
                  message: workspaces, tokens and preCreated need the protocol fleet
                  fieldPath: .protocols
                properties:
                  protocols:
                    description: Left out, it is both; or Fleet alone if workspaces, tokens or preCreated is given.
                    type: array
                    nullable: true
                    maxItems: 2
                    items: {type: string, enum: [fleet, ocm]}
                  workspaces:
                    description: Fleet only. The namespace of the registration.
                    type: array
                    nullable: true
                    maxItems: 1000
                    items: {type: string, minLength: 1, maxLength: 512}
                  tokens:
                    description: Fleet only. The name of the registration token that calls.
                    type: array
                    nullable: true
                    maxItems: 1000
                    items: {type: string, minLength: 1, maxLength: 512}
                  preCreated:
                    description: Fleet only. True matches only Clusters that an operator made beforehand; false only the others.
                    type: boolean
                  invited:
                    description: True matches only requests that come with a JoinInvitation; false only the others.
                    type: boolean
                  users:
                    description: Usernames. With neither users nor groups, an OCM Grant covers the standard bootstrap identities only.
                    type: array
                    nullable: true
                    maxItems: 1000
                    items: {type: string, minLength: 1, maxLength: 512}
                  groups:
                    description: Groups. A caller matches by its name or by one of its groups.
                    type: array
                    nullable: true
                    maxItems: 1000
                    items: {type: string, minLength: 1, maxLength: 512}
                  clusters:
                    description: The OCM cluster name, or the Fleet clientID. An invitation's name matches too.
                    type: array
                    nullable: true
                    maxItems: 1000
                    items: {type: string, minLength: 1, maxLength: 512}
              action:
                description: Grant lifts no Hold on a name that is taken, and no action overrides a built-in refusal.
                type: string
                enum: [Grant, Hold, Refuse]
              rejoin:
                description: What happens when the cluster has joined before. WhenSilent lets any matched caller replace a silent agent.
                type: string
                enum: [WhenSilent, Hold, Refuse]
              labels:
                description: The labels of the clusters that join.
                type: object
                properties:
                  allow:
                    description: The keys that a cluster may give itself. Left out, all; empty, none.
                    type: array
                    maxItems: 256
                    items: {type: string, minLength: 1, maxLength: 317}
                  set:
                    description: Labels that every cluster gets, and cannot change.
                    type: object
                    maxProperties: 64
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                    x-kubernetes-validations:
                    - rule: self.all(key, !key.startsWith('hubgate.dev/'))
                      message: keys under hubgate.dev/ are reserved
                    - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: each key must be a valid label key
              maxClusters:
                description: How many clusters may join under this policy. Beyond it, requests are held.
                type: integer
                format: int32
                minimum: 0
                maximum: 2147483647
              expires:
                description: From this time on, its Grant is a Hold. A date stands for its start in UTC.
                type: string
                anyOf: [{format: date-time}, {format: date}]
                x-kubernetes-validations:
                - rule: size(self) == 10 || timestamp(self) > timestamp('0001-01-01T00:00:00Z')
                  message: write it like 2027-03-01 or 2027-03-01T14:00:00Z
                - rule: "!self.startsWith('9999')"
                  message: leave expires out for a policy that never expires
              invitations:
                description: Limits on the invitations for the protocols, workspaces and clusters under match.
                type: object
                properties:
                  maxClusters:
                    description: How many clusters and open invitations one workspace may have together.
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 2147483647
                  maxTTL:
                    description: The longest ttl of an invitation, such as 72h or 30d.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,4}d|([0-9]{1,4}d)?([0-9]{1,8}([.][0-9]{1,3})?(ms|s|m|h))+)$'
                  labels:
                    description: Left out, an invitation may give its cluster any label.
                    type: object
                    properties:
                      allow:
                        description: The label keys that an invitation may have. * stands for any text.
                        type: array
                        maxItems: 1000
                        items: {type: string, minLength: 1, maxLength: 512}
              agentCredential:
                description: How the credentials of the matching clusters' agents are kept fresh. It needs the integration members.
                type: object
                properties:
                  maxAge:
                    description: The age at which a credential is replaced, such as 90d. Anything under 1h counts as 1h.
                    type: string
                    maxLength: 32
                    pattern: '^([0-9]{1,4}d|([0-9]{1,4}d)?([0-9]{1,8}([.][0-9]{1,3})?(ms|s|m|h))+)$'
          status:
            description: What hubgate has made of the policy.
            type: object
            properties:
              clusters:
                description: How many existing clusters joined under it.
                type: integer
              conditions:
                description: Ready is False while the policy is faulty, expired or full, or matches nobody.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: joininvitations.hubgate.dev
spec:
  group: hubgate.dev
  names:
    kind: JoinInvitation
    listKind: JoinInvitationList
    plural: joininvitations
    singular: joininvitation
    shortNames: [invitation, invitations]
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    selectableFields: [{jsonPath: .spec.protocol}, {jsonPath: .status.state}]
    additionalPrinterColumns:
    - {name: Protocol, type: string, jsonPath: .spec.protocol}
    - {name: State, type: string, jsonPath: .status.state}
    - {name: Invited By, type: string, jsonPath: .status.invitedBy}
    - {name: Expires, type: string, jsonPath: .status.expires}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Client ID, type: string, jsonPath: .status.clientID, priority: 1}
    - {name: Replace, type: boolean, jsonPath: .spec.replace, priority: 1}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Lets one cluster join once, under this object's name. For Fleet, its namespace is the workspace.
        type: object
        required: [spec]
        properties:
          spec:
            description: What the cluster is invited to. It cannot change, apart from a longer ttl.
            type: object
            required: [protocol]
            properties:
              protocol:
                description: Whose agent will join.
                type: string
                enum: [fleet, ocm]
              clientID:
                description: Fleet only. Left out, it is that of the Cluster which has this name, or else one is made up.
                type: string
                maxLength: 100
              labels:
                description: Labels that the cluster gets. Its agent's own are dropped, unless a policy lists them in labels.allow.
                type: object
                maxProperties: 64
                additionalProperties: {type: string, maxLength: 63}
              ttl:
                description: How long after its creation it expires, such as 90m, 72h or 30d. At most 365d.
                type: string
                default: 72h
                maxLength: 32
                pattern: '^([0-9]{1,4}d|([0-9]{1,4}d)?([0-9]{1,8}([.][0-9]{1,3})?(ms|s|m|h))+)$'
              replace:
                description: Whether the cluster may take the place of a joined one of this name.
                type: boolean
                default: false
              readers:
                description: Who may read its Secret besides its author.
                type: array
                maxItems: 16
                items:
                  description: One user, group or ServiceAccount.
                  type: object
                  required: [kind, name]
                  properties:
                    kind:
                      description: What the name is of.
                      type: string
                      enum: [User, Group, ServiceAccount]
                    name:
                      description: Its name.
                      type: string
                      minLength: 1
                      maxLength: 512
                    namespace:
                      description: A ServiceAccount's namespace. Left out, it is that of the invitation.
                      type: string
                      maxLength: 63
          status:
            description: What has become of it.
            type: object
            # With no condition at all, a GitOps tool would take a new invitation for ready.
            default: {conditions: [{type: Ready, status: Unknown, reason: Pending, message: hubgate has not looked at it yet}]}
            properties:
              state:
                description: Claimed once its agent has asked, and Spent once that agent has used its own credential.
                type: string
                enum: [Open, Claimed, Spent, Expired]
              message:
                description: Why it has no Secret yet, or ended early.
                type: string
              secretName:
                description: The Secret, invitation.NAME. It has key values for Fleet's agent chart, or token, server, ca.crt and kubeconfig for OCM.
                type: string
              clientID:
                description: The clientID that its Fleet agent must send.
                type: string
              invitedBy:
                description: Its author, as the API server authenticated them.
                type: string
              expires:
                description: When it ends unless it is spent.
                type: string
                format: date-time
              seal:
                description: Shows that hubgate found it genuine.
                type: string
              conditions:
                description: Ready is False while the policy is faulty, expired or full, or matches nobody.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: hubgate
  name: clusterrecords.hubgate.dev
spec:
  group: hubgate.dev
  names:
    kind: ClusterRecord
    listKind: ClusterRecordList
    plural: clusterrecords
    singular: clusterrecord
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Protocol, type: string, jsonPath: .spec.protocol}
    - {name: Last Event, type: string, jsonPath: ".spec.events[-1:].type"}
    - {name: Revoked By, type: string, jsonPath: .spec.revocation.by}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Latest Agent, type: string, jsonPath: ".spec.agents[-1:].commonName", priority: 1}
    schema:
      openAPIV3Schema:
        description: What hubgate remembers of a cluster's name, even after the cluster is deleted. hubgate writes it.
        type: object
        required: [spec]
        properties:
          spec:
            description: What has become of the name.
            type: object
            required: [protocol]
            properties:
              protocol:
                description: The protocol that the name is of.
                type: string
                enum: [fleet, ocm]
              clusterUID:
                description: The UID of the cluster that has the name. Left out if none has.
                type: string
              events:
                description: What has happened, oldest first.
                type: array
                items:
                  description: One event.
                  type: object
                  required: [at, type]
                  properties:
                    at:
                      description: When it happened.
                      type: string
                      format: date-time
                    type:
                      description: What happened.
                      type: string
                      enum: [Invited, InvitationRevoked, RevocationLifted, Admitted, Adopted, Replaced, Enrolled, Rotated, Recovered, KeyInDoubt, Revoked, Retired, Deleted]
                    by:
                      description: The operator, or else the caller that asked to join.
                      type: string
                    reason:
                      description: The reason code of a join.
                      type: string
                    note:
                      description: The operator's own words.
                      type: string
                    through:
                      description: The token, invitation or user that asked to join.
                      type: string
                    policy:
                      description: The JoinPolicy that matched.
                      type: string
                    clientID:
                      description: The Fleet clientID at that time.
                      type: string
              revocation:
                description: The revocation that is in force. It stays until it is lifted, even if the cluster is deleted.
                type: object
                properties:
                  at:
                    description: When the cluster was revoked.
                    type: string
                    format: date-time
                  by:
                    description: Who revoked it.
                    type: string
                  note:
                    description: Their reason.
                    type: string
                  reach:
                    description: Whether they could approve in every workspace, or only in some.
                    type: string
                    enum: [Hub, Workspace]
                  clientID:
                    description: The Fleet clientID that is closed with the name.
                    type: string
              endedInvitations:
                description: Fingerprints of the invitations that were used or revoked. The same manifest opens nothing again.
                type: array
                items: {type: string}
              agents:
                description: The OCM agents that have had a certificate under the name, oldest first.
                type: array
                items:
                  description: One agent.
                  type: object
                  properties:
                    commonName:
                      description: The common name of its certificates. Left out if hubgate never saw it.
                      type: string
                    hasHeld:
                      description: Whether a holder record has named it.
                      type: boolean
                    revoked:
                      description: Whether the cluster was revoked since it joined. It is then never admitted again.
                      type: boolean
                    addOns:
                      description: For each add-on, when the last certificate that this agent got for it expires.
                      type: object
                      additionalProperties: {type: string, format: date-time}
                    unrecordedUntil:
                      description: Until then it may have add-on certificates from before hubgate noted them.
                      type: string
                      format: date-time
                    tokensEnded:
                      description: Whether the add-on tokens that it could mint as the holder have been ended.
                      type: boolean
              member:
                description: The key that the helper on the member has enrolled.
                type: object
                properties:
                  key:
                    description: The Ed25519 public key, in base64url.
                    type: string
                  enrolledAt:
                    description: When it was enrolled.
                    type: string
                    format: date-time
                  enrolledBy:
                    description: The operator who accepted the key, or else the word agent.
                    type: string
                  tenure:
                    description: A fingerprint of the holder that enrolled it. Under any other holder the key is void.
                    type: string
                  storedAs:
                    description: A fingerprint of the UIDs of the cluster and this record, by which a restore is noticed.
                    type: string
                  counter:
                    description: The counter of the last request that changed something.
                    type: integer
                    format: int64
                    minimum: 0
                  countedAt:
                    description: When the member signed that request.
                    type: string
                    format: date-time
                  pending:
                    description: The new credential that the member has asked for and not yet confirmed.
                    type: object
                    required: [counter, at, cause]
                    properties:
                      counter:
                        description: The counter of the request for it.
                        type: integer
                        format: int64
                        minimum: 0
                      at:
                        description: When the member asked.
                        type: string
                        format: date-time
                      cause:
                        description: Whether the former credential still worked.
                        type: string
                        enum: [Rotation, Recovery]
                      by:
                        description: The operator who asked for it or allowed it.
                        type: string
                      note:
                        description: Their reason.
                        type: string
                      policy:
                        description: The JoinPolicy whose maxAge asked for it.
                        type: string
                  renewed:
                    description: The last new credential that the member has confirmed.
                    type: object
                    required: [counter, at, cause]
                    properties:
                      counter:
                        description: The counter of the request for it.
                        type: integer
                        format: int64
                        minimum: 0
                      at:
                        description: When the member asked.
                        type: string
                        format: date-time
                      cause:
                        description: Whether the former credential still worked.
                        type: string
                        enum: [Rotation, Recovery]
                      by:
                        description: The operator who asked for it or allowed it.
                        type: string
                      note:
                        description: Their reason.
                        type: string
                      policy:
                        description: The JoinPolicy whose maxAge asked for it.
                        type: string
                  conflict:
                    description: Why the key gets nothing new.
                    type: string
                    enum: [Copied, Outdated]
                  conflictAt:
                    description: When that was found.
                    type: string
                    format: date-time
              waitingKey:
                description: The latest other key that has asked to take its place.
                type: object
                properties:
                  key:
                    description: The Ed25519 public key, in base64url.
                    type: string
                  at:
                    description: When it asked.
                    type: string
                    format: date-time
---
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
                  accountNamespace:
                    description: The member's namespace for the tokens' account. The default is kube-system. It cannot change.
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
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
              source:
                description: The clusters to serve.
                type: object
                required: [kind]
                properties:
                  kind:
                    description: Whose cluster objects. It cannot change.
                    type: string
                    enum: [Verrazzano, Rancher, ClusterAPI, Fleet, OCM]
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: create another export for another kind}
                  selector:
                    description: Picks among them by label. Left out, it picks all.
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 100
                        additionalProperties: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}
                        x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be one that a label can have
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
                            key: {type: string, maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}}
              rancher:
                description: For source kind Rancher.
                type: object
                required: [url, credentialsSecretRef]
                properties:
                  url:
                    description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                    type: string
                    pattern: '^https://[^@?#\s]+$'
                  credentialsSecretRef:
                    description: A Secret with an API key in token, or with username and password; and ca.crt for a private CA.
                    type: object
                    required: [namespace, name]
                    properties:
                      namespace: {type: string, minLength: 1}
                      name: {type: string, minLength: 1}
          status:
            description: How the selected clusters are doing.
            type: object
            properties:
              clusters: {type: integer, description: How many are selected.}
              ready: {type: integer, description: How many have all that the export gives them.}
              pending: {type: integer, description: How many are waiting or paused.}
              failed: {type: integer, description: How many have a problem.}
              outOfReach: {type: integer, description: How many the hub has no address for.}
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
---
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
                  accountNamespace:
                    description: The member's namespace for the tokens' account. The default is kube-system. It cannot change.
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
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
              source:
                description: The clusters to serve.
                type: object
                required: [kind]
                properties:
                  kind:
                    description: Whose cluster objects. It cannot change.
                    type: string
                    enum: [Verrazzano, Rancher, ClusterAPI, Fleet, OCM]
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: create another export for another kind}
                  selector:
                    description: Picks among them by label. Left out, it picks all.
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 100
                        additionalProperties: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}
                        x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be one that a label can have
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
                            key: {type: string, maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}}
              rancher:
                description: For source kind Rancher.
                type: object
                required: [url, credentialsSecretRef]
                properties:
                  url:
                    description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                    type: string
                    pattern: '^https://[^@?#\s]+$'
                  credentialsSecretRef:
                    description: A Secret with an API key in token, or with username and password; and ca.crt for a private CA.
                    type: object
                    required: [namespace, name]
                    properties:
                      namespace: {type: string, minLength: 1}
                      name: {type: string, minLength: 1}
          status:
            description: How the selected clusters are doing.
            type: object
            properties:
              clusters: {type: integer, description: How many are selected.}
              ready: {type: integer, description: How many have all that the export gives them.}
              pending: {type: integer, description: How many are waiting or paused.}
              failed: {type: integer, description: How many have a problem.}
              outOfReach: {type: integer, description: How many the hub has no address for.}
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
---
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
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 100
                        additionalProperties: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}
                        x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be one that a label can have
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
                            key: {type: string, maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}}
              source:
                description: The clusters to serve.
                type: object
                required: [kind]
                properties:
                  kind:
                    description: Whose cluster objects. It cannot change.
                    type: string
                    enum: [Verrazzano, Rancher, ClusterAPI, Fleet, OCM]
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: create another export for another kind}
                  selector:
                    description: Picks among them by label. Left out, it picks all.
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 100
                        additionalProperties: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}
                        x-kubernetes-validations:
                        - rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be one that a label can have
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
                            key: {type: string, maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'}
                            operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                            values: {type: array, items: {type: string, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'}}
              rancher:
                description: For source kind Rancher.
                type: object
                required: [url, credentialsSecretRef]
                properties:
                  url:
                    description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                    type: string
                    pattern: '^https://[^@?#\s]+$'
                  credentialsSecretRef:
                    description: A Secret with an API key in token, or with username and password; and ca.crt for a private CA.
                    type: object
                    required: [namespace, name]
                    properties:
                      namespace: {type: string, minLength: 1}
                      name: {type: string, minLength: 1}
          status:
            description: How the selected clusters are doing.
            type: object
            properties:
              clusters: {type: integer, description: How many are selected.}
              ready: {type: integer, description: How many have all that the export gives them.}
              pending: {type: integer, description: How many are waiting or paused.}
              failed: {type: integer, description: How many have a problem.}
              outOfReach: {type: integer, description: How many the hub has no address for.}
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
