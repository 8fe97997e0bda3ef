# Written by `make manifests`.
integrations:
- name: fleet
  delivers: false
  servesApi: false
  crds: []
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      rules:
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations
        - clusters
        - clusterregistrationtokens
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resourceNames:
        - fleet-controller
        resources:
        - configmaps
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        - clusterrolebindings
        verbs:
        - get
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations
        verbs:
        - patch
        - delete
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - create
        - patch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations/status
        - clusters/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - namespaces
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - ""
        resources:
        - namespaces
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - list
        - create
        - delete
        - deletecollection
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        - clusterrolebindings
        verbs:
        - list
        - create
        - update
        - patch
        - delete
        - deletecollection
      - apiGroups:
        - rbac.authorization.k8s.io
        resourceNames:
        - fleet-bundle-deployment
        - fleet-content
        - hubgate:fleet-credentials
        resources:
        - clusterroles
        verbs:
        - bind
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
      - apiGroups:
        - hubgate.dev
        resources:
        - joininvitations/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - ""
        resources:
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        verbs:
        - get
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:fleet
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet-credentials
      rules:
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - update
        - delete
        - deletecollection
    standalone:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      rules:
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations
        - clusters
        - clusterregistrationtokens
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resourceNames:
        - fleet-controller
        resources:
        - configmaps
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        - clusterrolebindings
        verbs:
        - get
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations
        verbs:
        - patch
        - delete
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - create
        - patch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations/status
        - clusters/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - namespaces
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - ""
        resources:
        - namespaces
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - list
        - create
        - delete
        - deletecollection
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        - clusterrolebindings
        verbs:
        - list
        - create
        - update
        - patch
        - delete
        - deletecollection
      - apiGroups:
        - rbac.authorization.k8s.io
        resourceNames:
        - fleet-bundle-deployment
        - fleet-content
        - hubgate:fleet-credentials
        resources:
        - clusterroles
        verbs:
        - bind
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
      - apiGroups:
        - hubgate.dev
        resources:
        - joininvitations/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - ""
        resources:
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        verbs:
        - get
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrationtokens
        verbs:
        - delete
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrationtokens/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - namespaces
        verbs:
        - delete
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
        - update
        - patch
        - delete
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - patch
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        verbs:
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resourceNames:
        - fleet-bundle-deployment
        - fleet-content
        resources:
        - clusterroles
        verbs:
        - get
      - apiGroups:
        - fleet.cattle.io
        resources:
        - bundledeployments
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - bundledeployments/status
        verbs:
        - update
        - patch
      - apiGroups:
        - ""
        resources:
        - secrets
        - configmaps
        verbs:
        - get
      - apiGroups:
        - fleet.cattle.io
        resources:
        - contents
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:fleet
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet-credentials
      rules:
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - update
        - delete
        - deletecollection
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      rules:
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusterregistrations
        - clusters
        - clusterregistrationtokens
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resourceNames:
        - fleet-controller
        resources:
        - configmaps
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        - clusterrolebindings
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:fleet
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:fleet
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=fleet
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/joininvitations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/clusterregistrations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') in ['', 'hubgate'] || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || ('hubgate' in [object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue(''), oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('')] && (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') != oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') || object.?spec != oldObject.?spec)) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusterregistrations.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - clusterregistrations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/clusters
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status[?'namespace'].orValue('') != oldObject.?status[?'namespace'].orValue('') && ['cluster-', oldObject.?status[?'namespace'].orValue('') + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusters.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - clusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=fleet
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/joininvitations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - joininvitations
          - joininvitations/status
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/clusterregistrations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') in ['', 'hubgate'] || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || ('hubgate' in [object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue(''), oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('')] && (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') != oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') || object.?spec != oldObject.?spec)) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusterregistrations.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - clusterregistrations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/clusters
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status[?'namespace'].orValue('') != oldObject.?status[?'namespace'].orValue('') && ['cluster-', oldObject.?status[?'namespace'].orValue('') + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusters.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - clusters
          - clusters/status
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=fleet --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/joininvitations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/clusterregistrations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') in ['', 'hubgate'] || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || ('hubgate' in [object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue(''), oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('')] && (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') != oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') || object.?spec != oldObject.?spec)) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusterregistrations.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - clusterregistrations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/clusters
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status[?'namespace'].orValue('') != oldObject.?status[?'namespace'].orValue('') && ['cluster-', oldObject.?status[?'namespace'].orValue('') + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusters.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - clusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=fleet --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/joininvitations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/clusterregistrations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') in ['', 'hubgate'] || object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || ('hubgate' in [object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue(''), oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('')] && (object.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') != oldObject.metadata.?labels[?'fleet.cattle.io/cluster-management'].orValue('') || object.?spec != oldObject.?spec)) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusterregistrations.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - clusterregistrations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/clusters
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.metadata.?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/')) || object.metadata.?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/'))) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status[?'namespace'].orValue('') != oldObject.?status[?'namespace'].orValue('') && ['cluster-', oldObject.?status[?'namespace'].orValue('') + ':'].exists(n, request.userInfo.username.startsWith('system:serviceaccount:' + n))) || ((!has(request.subResource) || request.subResource == '') && !authorizer.requestResource.check('update').allowed() && authorizer.requestResource.check('approve').allowed())))"
          name: is-hubgates-business
        name: clusters.hubgate.dev
        rules:
        - apiGroups:
          - fleet.cattle.io
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - clusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
- name: ocm
  delivers: false
  servesApi: false
  crds: []
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      rules:
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - coordination.k8s.io
        resourceNames:
        - managed-cluster-lease
        resources:
        - leases
        verbs:
        - get
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - patch
        - delete
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests/approval
        verbs:
        - update
      - apiGroups:
        - certificates.k8s.io
        resourceNames:
        - kubernetes.io/kube-apiserver-client
        resources:
        - signers
        verbs:
        - approve
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - patch
      - apiGroups:
        - register.open-cluster-management.io
        resources:
        - managedclusters/accept
        verbs:
        - update
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclustersets/join
        verbs:
        - create
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - create
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - create
      - apiGroups:
        - hubgate.dev
        resources:
        - joininvitations/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - ""
        resources:
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        verbs:
        - get
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        - clusterrolebindings
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        verbs:
        - list
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:ocm
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    standalone:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      rules:
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - coordination.k8s.io
        resourceNames:
        - managed-cluster-lease
        resources:
        - leases
        verbs:
        - get
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - patch
        - delete
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests/approval
        verbs:
        - update
      - apiGroups:
        - certificates.k8s.io
        resourceNames:
        - kubernetes.io/kube-apiserver-client
        resources:
        - signers
        verbs:
        - approve
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - patch
      - apiGroups:
        - register.open-cluster-management.io
        resources:
        - managedclusters/accept
        verbs:
        - update
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclustersets/join
        verbs:
        - create
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - create
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - create
      - apiGroups:
        - hubgate.dev
        resources:
        - joininvitations/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - serviceaccounts
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - ""
        resources:
        - secrets
        - serviceaccounts/token
        verbs:
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        - rolebindings
        verbs:
        - get
        - create
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - roles
        verbs:
        - escalate
        - bind
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        - clusterrolebindings
        verbs:
        - get
        - create
        - delete
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        verbs:
        - list
      - apiGroups:
        - ""
        resources:
        - namespaces
        verbs:
        - create
      - apiGroups:
        - coordination.k8s.io
        resources:
        - leases
        verbs:
        - create
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters/status
        verbs:
        - patch
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        - clusterrolebindings
        - rolebindings
        verbs:
        - get
        - create
        - update
        - patch
        - delete
      - apiGroups:
        - rbac.authorization.k8s.io
        resources:
        - clusterroles
        verbs:
        - escalate
        - bind
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:ocm
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      rules:
      - apiGroups:
        - certificates.k8s.io
        resources:
        - certificatesigningrequests
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - coordination.k8s.io
        resourceNames:
        - managed-cluster-lease
        resources:
        - leases
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:ocm
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:ocm
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=ocm
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/joininvitations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/certificatesigningrequests
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$'))) : (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(object.spec.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && object.spec.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied']) && !oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])))))"
          name: is-hubgates-business
        name: certificatesigningrequests.hubgate.dev
        objectSelector:
          matchExpressions:
          - key: open-cluster-management.io/cluster-name
            operator: Exists
          - key: open-cluster-management.io/addon-name
            operator: DoesNotExist
        rules:
        - apiGroups:
          - certificates.k8s.io
          apiVersions:
          - v1
          operations:
          - CREATE
          - UPDATE
          resources:
          - certificatesigningrequests
          - certificatesigningrequests/approval
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/managedclusters
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)) || ((request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.name + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}))))"
          name: is-hubgates-business
        name: managedclusters.hubgate.dev
        rules:
        - apiGroups:
          - cluster.open-cluster-management.io
          apiVersions:
          - v1
          operations:
          - CREATE
          - UPDATE
          resources:
          - managedclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=ocm
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/joininvitations
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - joininvitations
          - joininvitations/status
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/certificatesigningrequests
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$'))) : (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(object.spec.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && object.spec.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied']) && !oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])))))"
          name: is-hubgates-business
        name: certificatesigningrequests.hubgate.dev
        objectSelector:
          matchExpressions:
          - key: open-cluster-management.io/cluster-name
            operator: Exists
          - key: open-cluster-management.io/addon-name
            operator: DoesNotExist
        rules:
        - apiGroups:
          - certificates.k8s.io
          apiVersions:
          - v1
          operations:
          - CREATE
          - UPDATE
          resources:
          - certificatesigningrequests
          - certificatesigningrequests/approval
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/managedclusters
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)) || ((request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.name + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}))))"
          name: is-hubgates-business
        name: managedclusters.hubgate.dev
        rules:
        - apiGroups:
          - cluster.open-cluster-management.io
          apiVersions:
          - v1
          operations:
          - CREATE
          - UPDATE
          resources:
          - managedclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=ocm --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/joininvitations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/certificatesigningrequests
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$'))) : (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(object.spec.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && object.spec.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied']) && !oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])))))"
          name: is-hubgates-business
        name: certificatesigningrequests.hubgate.dev
        objectSelector:
          matchExpressions:
          - key: open-cluster-management.io/cluster-name
            operator: Exists
          - key: open-cluster-management.io/addon-name
            operator: DoesNotExist
        rules:
        - apiGroups:
          - certificates.k8s.io
          apiVersions:
          - v1
          operations:
          - CREATE
          resources:
          - certificatesigningrequests
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/managedclusters
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)) || ((request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.name + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}))))"
          name: is-hubgates-business
        name: managedclusters.hubgate.dev
        rules:
        - apiGroups:
          - cluster.open-cluster-management.io
          apiVersions:
          - v1
          operations:
          - CREATE
          resources:
          - managedclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=ocm --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/joininvitations
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ((has(request.subResource) && request.subResource == 'status') || object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: joininvitations.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - joininvitations
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/certificatesigningrequests
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$'))) : (object.spec.?signerName.orValue('') != 'open-cluster-management.io/grpc' && !(object.spec.username.startsWith('system:open-cluster-management:' + object.metadata.?labels[?'open-cluster-management.io/cluster-name'].orValue('') + ':') && object.spec.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied']) && !oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['Approved', 'Denied'])))))"
          name: is-hubgates-business
        name: certificatesigningrequests.hubgate.dev
        objectSelector:
          matchExpressions:
          - key: open-cluster-management.io/cluster-name
            operator: Exists
          - key: open-cluster-management.io/addon-name
            operator: DoesNotExist
        rules:
        - apiGroups:
          - certificates.k8s.io
          apiVersions:
          - v1
          operations:
          - CREATE
          resources:
          - certificatesigningrequests
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/managedclusters
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : ([[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k])) || (object.?spec.?hubAcceptsClient.orValue(false) && !oldObject.?spec.?hubAcceptsClient.orValue(false)) || ((request.userInfo.username.startsWith('system:open-cluster-management:' + object.metadata.name + ':') && request.userInfo.username.matches('^system:open-cluster-management:[^:]+:[^:]+$')) && object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}))))"
          name: is-hubgates-business
        name: managedclusters.hubgate.dev
        rules:
        - apiGroups:
          - cluster.open-cluster-management.io
          apiVersions:
          - v1
          operations:
          - CREATE
          resources:
          - managedclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
- name: argocd
  delivers: true
  servesApi: false
  crds:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: argocdexports.hubgate.dev
    spec:
      group: hubgate.dev
      names:
        kind: ArgoCDExport
        listKind: ArgoCDExportList
        plural: argocdexports
        singular: argocdexport
      scope: Cluster
      versions:
      - additionalPrinterColumns:
        - jsonPath: .spec.source.kind
          name: Source
          type: string
        - jsonPath: .status.clusters
          name: Clusters
          type: integer
        - jsonPath: .status.ready
          name: Ready
          type: integer
        - jsonPath: .status.failed
          name: Failed
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Status
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].message
          name: Message
          priority: 1
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        name: v1alpha1
        schema:
          openAPIV3Schema:
            description: Registers clusters in Argo CD, with short-lived tokens that rotate.
            properties:
              metadata:
                type: object
              spec:
                description: Which clusters, into which Argo CD, with what tokens.
                properties:
                  adopt:
                    description: Take over an existing Secret for the same server in place, keeping its names.
                    type: boolean
                  argoCD:
                    description: Where the cluster Secrets go, and what they say.
                    properties:
                      copyLabels:
                        description: The keys of the cluster's labels that its Secret gets too.
                        items:
                          type: string
                        type: array
                      namespace:
                        description: Argo CD's namespace. The default is argocd.
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                      namespaces:
                        description: >-
                          Limits Argo CD to these namespaces. For ClusterAPI, Fleet and OCM, the role is
                          bound in them alone.
                        items:
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          type: string
                        type: array
                      project:
                        description: >-
                          Adds the clusters to this AppProject. Any other project whose destinations
                          match can use them too, unless it sets permitOnlyProjectScopedClusters.
                        type: string
                    type: object
                  prune:
                    description: Delete the Secret of a cluster that the selector no longer picks.
                    type: boolean
                  rancher:
                    description: For source kind Rancher.
                    properties:
                      credentialsSecretRef:
                        description: >-
                          A Secret with an API key in token, or with username and password; and ca.crt
                          for a private CA.
                        properties:
                          name:
                            minLength: 1
                            type: string
                          namespace:
                            minLength: 1
                            type: string
                        required:
                        - namespace
                        - name
                        type: object
                      url:
                        description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                        pattern: ^https://[^@?#\s]+$
                        type: string
                    required:
                    - url
                    - credentialsSecretRef
                    type: object
                  source:
                    description: The clusters to serve.
                    properties:
                      kind:
                        description: Whose cluster objects. It cannot change.
                        enum:
                        - Verrazzano
                        - Rancher
                        - ClusterAPI
                        - Fleet
                        - OCM
                        type: string
                        x-kubernetes-validations:
                        - message: create another export for another kind
                          rule: self == oldSelf
                      selector:
                        description: Picks among them by label. Left out, it picks all.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values, and the other operators take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 100
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    required:
                    - kind
                    type: object
                  token:
                    description: The tokens' life and rights.
                    properties:
                      gracePeriod:
                        description: How long a replaced token still works. The default is 5m.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: gracePeriod must be at most 8760h
                          rule: "self.endsWith('d') ? int(self.replace('d', '')) <= 365 : duration(self) <= duration('8760h')"
                      renewBefore:
                        description: >-
                          How long before its end a token is replaced. The default is a quarter of its
                          life.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                      role:
                        description: >-
                          A ClusterRole of the member (cluster-admin), or a Rancher role template
                          (cluster-owner). One that cannot list every kind needs Argo CD's setting
                          resource.respectRBAC.
                        minLength: 1
                        type: string
                      ttl:
                        description: The life to ask for. The default is 24h, and 4h for Verrazzano.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: ttl must be from 10m to 8760h
                          rule: "self.endsWith('d') ? int(self.replace('d', '')) >= 1 && int(self.replace('d', '')) <= 365 : duration(self) >= duration('10m') && duration(self) <= duration('8760h')"
                    type: object
                required:
                - source
                type: object
                x-kubernetes-validations:
                - fieldPath: .rancher
                  message: rancher is needed for source kind Rancher, and for no other
                  rule: has(self.rancher) == (self.source.kind == 'Rancher')
                - fieldPath: .token.renewBefore
                  message: renewBefore must be shorter than ttl
                  rule: "!has(self.token) || !has(self.token.renewBefore) || duration(self.token.renewBefore.replace('d', 'h')).getSeconds() * (self.token.renewBefore.endsWith('d') ? 24 : 1) < (has(self.token.ttl) ? duration(self.token.ttl.replace('d', 'h')).getSeconds() * (self.token.ttl.endsWith('d') ? 24 : 1) : self.source.kind == 'Verrazzano' ? 4 * 3600 : 24 * 3600)"
              status:
                description: How the selected clusters are doing.
                properties:
                  clusters:
                    description: How many are selected.
                    type: integer
                  conditions:
                    description: Ready names the first few problems.
                    items:
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        observedGeneration:
                          type: integer
                        reason:
                          type: string
                        status:
                          type: string
                        type:
                          type: string
                      required:
                      - type
                      - status
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  failed:
                    description: How many have a problem.
                    type: integer
                  pending:
                    description: How many are waiting or paused.
                    type: integer
                  ready:
                    description: How many have all that the export gives them.
                    type: integer
                type: object
            required:
            - spec
            type: object
            x-kubernetes-validations:
            - message: the name becomes a label value, so it can have at most 63 characters
              rule: size(self.metadata.name) <= 63
        served: true
        storage: true
        subresources:
          status: {}
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:argocd
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - argocdexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - hubgate.dev
        resources:
        - argocdexports/status
        verbs:
        - patch
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - patch
        - delete
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - create
        - delete
      - apiGroups:
        - work.open-cluster-management.io
        resources:
        - manifestworks
        verbs:
        - get
        - create
        - update
        - delete
      - apiGroups:
        - addon.open-cluster-management.io
        resourceNames:
        - managed-serviceaccount
        resources:
        - managedclusteraddons
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:argocd
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:argocd
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:argocd
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - argocdexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:argocd
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:argocd
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=argocd
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=argocd
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=argocd --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=argocd --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
- name: exports
  delivers: true
  servesApi: false
  crds:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: credentialexports.hubgate.dev
    spec:
      group: hubgate.dev
      names:
        kind: CredentialExport
        listKind: CredentialExportList
        plural: credentialexports
        singular: credentialexport
      scope: Cluster
      versions:
      - additionalPrinterColumns:
        - jsonPath: .spec.source.kind
          name: Source
          type: string
        - jsonPath: .spec.target.format
          name: Format
          type: string
        - jsonPath: .status.clusters
          name: Clusters
          type: integer
        - jsonPath: .status.ready
          name: Ready
          type: integer
        - jsonPath: .status.failed
          name: Failed
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Status
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].message
          name: Message
          priority: 1
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        name: v1alpha1
        schema:
          openAPIV3Schema:
            description: >-
              Gives a program on the hub a short-lived token for each of some clusters, and
              rotates those.
            properties:
              metadata:
                type: object
              spec:
                description: Which clusters, for whom, with what tokens.
                properties:
                  prune:
                    description: Delete the Secret of a cluster that the selector no longer picks.
                    type: boolean
                  rancher:
                    description: For source kind Rancher.
                    properties:
                      credentialsSecretRef:
                        description: >-
                          A Secret with an API key in token, or with username and password; and ca.crt
                          for a private CA.
                        properties:
                          name:
                            minLength: 1
                            type: string
                          namespace:
                            minLength: 1
                            type: string
                        required:
                        - namespace
                        - name
                        type: object
                      url:
                        description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                        pattern: ^https://[^@?#\s]+$
                        type: string
                    required:
                    - url
                    - credentialsSecretRef
                    type: object
                  source:
                    description: The clusters to serve.
                    properties:
                      kind:
                        description: Whose cluster objects. It cannot change.
                        enum:
                        - Verrazzano
                        - Rancher
                        - ClusterAPI
                        - Fleet
                        - OCM
                        type: string
                        x-kubernetes-validations:
                        - message: create another export for another kind
                          rule: self == oldSelf
                      selector:
                        description: Picks among them by label. Left out, it picks all.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values, and the other operators take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 100
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    required:
                    - kind
                    type: object
                  target:
                    description: Where the Secrets go, and in which form.
                    properties:
                      copyLabels:
                        description: The keys of the cluster's labels that its Secret gets too.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      format:
                        description: Whose form the Secrets have. It cannot change.
                        enum:
                        - Kubeconfig
                        - Token
                        - Flux
                        - Kueue
                        - Istio
                        - ClusterProfile
                        type: string
                        x-kubernetes-validations:
                        - message: create another export for another format
                          rule: self == oldSelf
                      key:
                        description: The data key of the format Kubeconfig. The default is kubeconfig.
                        pattern: ^[a-zA-Z0-9_][-._a-zA-Z0-9]{0,252}$
                        type: string
                      name:
                        description: >-
                          Each Secret's name, in which {export}, {cluster} and {namespace} stand for the
                          names of the export, the cluster and the cluster's namespace. It cannot change.
                        maxLength: 253
                        pattern: >-
                          ^([a-z0-9]|[{](export|cluster|namespace)[}])([-.]*([a-z0-9]|[{](export|cluster|namespace)[}]))*$
                        type: string
                        x-kubernetes-validations:
                        - message: each cluster needs a name of its own, so use {cluster}
                          rule: self.contains('{cluster}')
                      namespace:
                        description: >-
                          Where the Secrets go. For Flux, Kueue and Istio the default is that program's
                          usual one.
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                    required:
                    - format
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .namespace
                      message: this format has no usual namespace, so name one
                      rule: has(self.namespace) || self.format in ['Flux', 'Kueue', 'Istio']
                    - fieldPath: .key
                      message: key is for the format Kubeconfig alone
                      rule: "!has(self.key) || self.format == 'Kubeconfig'"
                    - fieldPath: .name
                      message: a Secret keeps its name, so create another export for other names
                      rule: >-
                        has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name ==
                        oldSelf.name)
                  token:
                    description: The tokens' life and rights.
                    properties:
                      gracePeriod:
                        description: How long a replaced token still works. The default is 5m.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: gracePeriod must be at most 8760h
                          rule: "self.endsWith('d') ? int(self.replace('d', '')) <= 365 : duration(self) <= duration('8760h')"
                      namespaces:
                        description: >-
                          Confines the rights to these namespaces of the member. Left out, they hold in
                          all of it.
                        items:
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          type: string
                        maxItems: 1000
                        minItems: 1
                        type: array
                      renewBefore:
                        description: >-
                          How long before its end a token is replaced. The default is a quarter of its
                          life.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                      role:
                        description: A ClusterRole of the member, or a Rancher role template.
                        minLength: 1
                        type: string
                      rules:
                        description: In place of a role, the rules of a ClusterRole that hubgate makes on the member.
                        items:
                          properties:
                            apiGroups:
                              items:
                                type: string
                              minItems: 1
                              type: array
                            nonResourceURLs:
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              type: array
                            resourceNames:
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              type: array
                            resources:
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              type: array
                            verbs:
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              type: array
                          required:
                          - verbs
                          type: object
                          x-kubernetes-validations:
                          - message: a rule needs apiGroups and resources, or else nonResourceURLs alone
                            rule: "has(self.nonResourceURLs) ? !has(self.apiGroups) && !has(self.resources) && !has(self.resourceNames) : has(self.apiGroups) && has(self.resources)"
                        maxItems: 200
                        minItems: 1
                        type: array
                      ttl:
                        description: The life to ask for. The default is 24h, and 4h for Verrazzano.
                        maxLength: 32
                        pattern: ^([0-9]{1,3}d|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: ttl must be from 10m to 8760h
                          rule: "self.endsWith('d') ? int(self.replace('d', '')) >= 1 && int(self.replace('d', '')) <= 365 : duration(self) >= duration('10m') && duration(self) <= duration('8760h')"
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .rules
                      message: give role or rules, and not both
                      rule: "!(has(self.role) && has(self.rules))"
                    - fieldPath: .namespaces
                      message: nonResourceURLs cannot be confined to namespaces
                      rule: "!has(self.namespaces) || !has(self.rules) || self.rules.all(rule, !has(rule.nonResourceURLs))"
                required:
                - source
                - target
                type: object
                x-kubernetes-validations:
                - fieldPath: .rancher
                  message: rancher is needed for source kind Rancher, and for no other
                  rule: has(self.rancher) == (self.source.kind == 'Rancher')
                - fieldPath: .token.renewBefore
                  message: renewBefore must be shorter than ttl
                  rule: "!has(self.token) || !has(self.token.renewBefore) || duration(self.token.renewBefore.replace('d', 'h')).getSeconds() * (self.token.renewBefore.endsWith('d') ? 24 : 1) < (has(self.token.ttl) ? duration(self.token.ttl.replace('d', 'h')).getSeconds() * (self.token.ttl.endsWith('d') ? 24 : 1) : self.source.kind == 'Verrazzano' ? 4 * 3600 : 24 * 3600)"
                - fieldPath: .token
                  message: >-
                    give role or rules; only the formats Kueue and Istio have default rights, for
                    the whole cluster
                  rule: >-
                    has(self.token) && (has(self.token.role) || has(self.token.rules)) ||
                    self.target.format in ['Kueue', 'Istio'] && !(has(self.token) &&
                    has(self.token.namespaces))
                - fieldPath: .token
                  message: >-
                    a token from Rancher needs a role template in role, and takes no rules or
                    namespaces
                  rule: "!(self.source.kind in ['Rancher', 'Verrazzano']) || has(self.token) && has(self.token.role) && !has(self.token.namespaces)"
              status:
                description: How the selected clusters are doing.
                properties:
                  clusters:
                    description: How many are selected.
                    type: integer
                  conditions:
                    description: Ready names the first few problems.
                    items:
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        observedGeneration:
                          type: integer
                        reason:
                          type: string
                        status:
                          type: string
                        type:
                          type: string
                      required:
                      - type
                      - status
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  failed:
                    description: How many have a problem.
                    type: integer
                  pending:
                    description: How many are waiting or paused.
                    type: integer
                  ready:
                    description: How many have all that the export gives them.
                    type: integer
                type: object
            required:
            - spec
            type: object
            x-kubernetes-validations:
            - message: the name becomes a label value, so it can have at most 63 characters
              rule: size(self.metadata.name) <= 63
        served: true
        storage: true
        subresources:
          status: {}
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:exports
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - credentialexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
      - apiGroups:
        - hubgate.dev
        resources:
        - credentialexports/status
        verbs:
        - patch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - patch
        - delete
      - apiGroups:
        - kueue.x-k8s.io
        resources:
        - multikueueclusters
        verbs:
        - get
        - create
        - update
        - delete
      - apiGroups:
        - multicluster.x-k8s.io
        resources:
        - clusterprofiles
        verbs:
        - get
        - create
        - update
        - patch
        - delete
      - apiGroups:
        - multicluster.x-k8s.io
        resources:
        - clusterprofiles/status
        verbs:
        - patch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - create
        - delete
      - apiGroups:
        - work.open-cluster-management.io
        resources:
        - manifestworks
        verbs:
        - get
        - create
        - update
        - delete
      - apiGroups:
        - addon.open-cluster-management.io
        resourceNames:
        - managed-serviceaccount
        resources:
        - managedclusteraddons
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:exports
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:exports
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - credentialexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:exports
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=exports
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=exports
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=exports --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=exports --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
- name: secret-exports
  delivers: true
  servesApi: false
  crds:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: secretexports.hubgate.dev
    spec:
      group: hubgate.dev
      names:
        kind: SecretExport
        listKind: SecretExportList
        plural: secretexports
        singular: secretexport
      scope: Cluster
      versions:
      - additionalPrinterColumns:
        - jsonPath: .spec.source.kind
          name: Source
          type: string
        - jsonPath: .status.clusters
          name: Clusters
          type: integer
        - jsonPath: .status.ready
          name: Ready
          type: integer
        - jsonPath: .status.failed
          name: Failed
          type: integer
        - jsonPath: .status.conditions[?(@.type=="Ready")].reason
          name: Status
          type: string
        - jsonPath: .status.conditions[?(@.type=="Ready")].message
          name: Message
          priority: 1
          type: string
        - jsonPath: .metadata.creationTimestamp
          name: Age
          type: date
        name: v1alpha1
        schema:
          openAPIV3Schema:
            description: Copies one Secret into namespaces of many clusters, and keeps the copies right.
            properties:
              metadata:
                type: object
              spec:
                description: Which Secret, into which namespaces of which clusters.
                properties:
                  name:
                    description: The name of the copies. The default is the Secret's own.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  namespaces:
                    description: The namespaces of each member that get a copy. Either field picks one.
                    properties:
                      names:
                        description: Picks namespaces by name, once they exist.
                        items:
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                          type: string
                        maxItems: 1000
                        type: array
                      selector:
                        description: Picks namespaces by label. An empty one picks all.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values, and the other operators take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 100
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give names, a selector or both
                      rule: has(self.selector) || has(self.names) && size(self.names) > 0
                  rancher:
                    description: For source kind Rancher.
                    properties:
                      credentialsSecretRef:
                        description: >-
                          A Secret with an API key in token, or with username and password; and ca.crt
                          for a private CA.
                        properties:
                          name:
                            minLength: 1
                            type: string
                          namespace:
                            minLength: 1
                            type: string
                        required:
                        - namespace
                        - name
                        type: object
                      url:
                        description: Rancher's address, as both hubgate and the tokens' consumer reach it.
                        pattern: ^https://[^@?#\s]+$
                        type: string
                    required:
                    - url
                    - credentialsSecretRef
                    type: object
                  secretRef:
                    description: The Secret on the hub. Whoever writes this spec must be allowed to read it.
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                    required:
                    - namespace
                    - name
                    type: object
                  source:
                    description: The clusters to serve.
                    properties:
                      kind:
                        description: Whose cluster objects. It cannot change.
                        enum:
                        - Verrazzano
                        - Rancher
                        - ClusterAPI
                        - Fleet
                        - OCM
                        type: string
                        x-kubernetes-validations:
                        - message: create another export for another kind
                          rule: self == oldSelf
                      selector:
                        description: Picks among them by label. Left out, it picks all.
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values, and the other operators take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            maxItems: 100
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                    required:
                    - kind
                    type: object
                required:
                - secretRef
                - source
                - namespaces
                type: object
                x-kubernetes-validations:
                - fieldPath: .rancher
                  message: rancher is needed for source kind Rancher, and for no other
                  rule: has(self.rancher) == (self.source.kind == 'Rancher')
              status:
                description: How the selected clusters are doing.
                properties:
                  clusters:
                    description: How many are selected.
                    type: integer
                  conditions:
                    description: Ready names the first few problems.
                    items:
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        observedGeneration:
                          type: integer
                        reason:
                          type: string
                        status:
                          type: string
                        type:
                          type: string
                      required:
                      - type
                      - status
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  failed:
                    description: How many have a problem.
                    type: integer
                  pending:
                    description: How many are waiting or paused.
                    type: integer
                  ready:
                    description: How many have all that the export gives them.
                    type: integer
                type: object
            required:
            - spec
            type: object
            x-kubernetes-validations:
            - message: the name becomes a label value, so it can have at most 63 characters
              rule: size(self.metadata.name) <= 63
        served: true
        storage: true
        subresources:
          status: {}
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - secretexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
      - apiGroups:
        - hubgate.dev
        resources:
        - secretexports/status
        verbs:
        - patch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - create
        - delete
      - apiGroups:
        - work.open-cluster-management.io
        resources:
        - manifestworks
        verbs:
        - get
        - create
        - update
        - delete
      - apiGroups:
        - addon.open-cluster-management.io
        resourceNames:
        - managed-serviceaccount
        resources:
        - managedclusteraddons
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:secret-exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
        namespace: hubgate-system
      rules:
      - apiGroups:
        - ""
        resources:
        - configmaps
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - configmaps
        verbs:
        - update
        - delete
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
        namespace: hubgate-system
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: Role
        name: hubgate:secret-exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
      rules:
      - apiGroups:
        - hubgate.dev
        resources:
        - secretexports
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - fleet.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.open-cluster-management.io
        resources:
        - managedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - authentication.open-cluster-management.io
        resources:
        - managedserviceaccounts
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - management.cattle.io
        resources:
        - users
        verbs:
        - list
      - apiGroups:
        - clusters.verrazzano.io
        resources:
        - verrazzanomanagedclusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - install.verrazzano.io
        resources:
        - verrazzanos
        verbs:
        - list
      - apiGroups:
        - networking.k8s.io
        resourceNames:
        - rancher
        resources:
        - ingresses
        verbs:
        - get
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:secret-exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
        namespace: hubgate-system
      rules:
      - apiGroups:
        - ""
        resources:
        - configmaps
        verbs:
        - get
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:secret-exports
        namespace: hubgate-system
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: Role
        name: hubgate:secret-exports
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=secret-exports
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/secretexports
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: secretexports.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - secretexports
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=secret-exports
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/secretexports
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: secretexports.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          - UPDATE
          resources:
          - secretexports
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=secret-exports --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /mutate/secretexports
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: secretexports.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - secretexports
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=secret-exports --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/secretexports
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.spec != oldObject.spec || [[object.metadata, oldObject.metadata], [oldObject.metadata, object.metadata]].exists(p, p[0].?annotations.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?annotations[?k] != p[1].?annotations[?k]) || p[0].?labels.orValue({}).exists(k, k.startsWith('hubgate.dev/') && p[0].?labels[?k] != p[1].?labels[?k]))))"
          name: is-hubgates-business
        name: secretexports.hubgate.dev
        rules:
        - apiGroups:
          - hubgate.dev
          apiVersions:
          - v1alpha1
          operations:
          - CREATE
          resources:
          - secretexports
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
- name: azure
  delivers: true
  servesApi: false
  crds: []
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      rules:
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        resources:
        - azureclusters
        - azuremanagedcontrolplanes
        - azureclusteridentities
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - delete
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:azure
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    standalone:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      rules:
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        resources:
        - azureclusters
        - azuremanagedcontrolplanes
        - azureclusteridentities
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - delete
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:azure
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      rules:
      - apiGroups:
        - infrastructure.cluster.x-k8s.io
        resources:
        - azureclusters
        - azuremanagedcontrolplanes
        - azureclusteridentities
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - cluster.x-k8s.io
        resources:
        - clusters
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:azure
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:azure
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=azure
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=azure
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azureclusters
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.?spec.?identityRef.hasValue()) : (object.?spec.?identityRef != oldObject.?spec.?identityRef))"
          name: is-hubgates-business
        name: azureclusters.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          - UPDATE
          resources:
          - azureclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azuremanagedcontrolplanes
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.?spec.?identityRef.hasValue()) : (object.?spec.?identityRef != oldObject.?spec.?identityRef))"
          name: is-hubgates-business
        name: azuremanagedcontrolplanes.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          - UPDATE
          resources:
          - azuremanagedcontrolplanes
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azureclusteridentities
            port: 443
        failurePolicy: Fail
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.?spec != oldObject.?spec))"
          name: is-hubgates-business
        name: azureclusteridentities.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          - UPDATE
          resources:
          - azureclusteridentities
          scope: "*"
        sideEffects: None
        timeoutSeconds: 10
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=azure --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=azure --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks:
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azureclusters
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.?spec.?identityRef.hasValue()) : (object.?spec.?identityRef != oldObject.?spec.?identityRef))"
          name: is-hubgates-business
        name: azureclusters.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          resources:
          - azureclusters
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azuremanagedcontrolplanes
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (object.?spec.?identityRef.hasValue()) : (object.?spec.?identityRef != oldObject.?spec.?identityRef))"
          name: is-hubgates-business
        name: azuremanagedcontrolplanes.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          resources:
          - azuremanagedcontrolplanes
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
      - admissionReviewVersions:
        - v1
        clientConfig:
          service:
            name: hubgate
            namespace: hubgate-system
            path: /validate/azureclusteridentities
            port: 443
        failurePolicy: Ignore
        matchConditions:
        - expression: "request.userInfo.username != 'system:serviceaccount:hubgate-system:hubgate' && (request.operation == 'CREATE' ? (true) : (object.?spec != oldObject.?spec))"
          name: is-hubgates-business
        name: azureclusteridentities.hubgate.dev
        rules:
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          apiVersions:
          - v1beta1
          operations:
          - CREATE
          resources:
          - azureclusteridentities
          scope: "*"
        sideEffects: None
        timeoutSeconds: 2
- name: project-secrets
  delivers: true
  servesApi: false
  crds: []
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      rules:
      - apiGroups:
        - management.cattle.io
        resources:
        - projects
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - provisioning.cattle.io
        resources:
        - clusters
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - delete
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:project-secrets
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    standalone:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      rules:
      - apiGroups:
        - management.cattle.io
        resources:
        - projects
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - provisioning.cattle.io
        resources:
        - clusters
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - create
        - update
        - delete
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:project-secrets
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      rules:
      - apiGroups:
        - management.cattle.io
        resources:
        - projects
        verbs:
        - get
        - list
        - watch
      - apiGroups:
        - provisioning.cattle.io
        resources:
        - clusters
        verbs:
        - list
        - watch
      - apiGroups:
        - ""
        resources:
        - secrets
        verbs:
        - get
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:project-secrets
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:project-secrets
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=project-secrets
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=project-secrets
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=project-secrets --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=project-secrets --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
- name: api
  delivers: false
  servesApi: true
  crds: []
  rbac:
    enforce:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
      rules:
      - apiGroups:
        - apiregistration.k8s.io
        resourceNames:
        - v1alpha1.ops.hubgate.dev
        resources:
        - apiservices
        verbs:
        - list
        - watch
        - patch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:api
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
        namespace: kube-system
      rules:
      - apiGroups:
        - ""
        resourceNames:
        - extension-apiserver-authentication
        resources:
        - configmaps
        verbs:
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
        namespace: kube-system
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: Role
        name: hubgate:api
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    observe:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
      rules:
      - apiGroups:
        - apiregistration.k8s.io
        resourceNames:
        - v1alpha1.ops.hubgate.dev
        resources:
        - apiservices
        verbs:
        - list
        - watch
        - patch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: hubgate:api
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
        namespace: kube-system
      rules:
      - apiGroups:
        - ""
        resourceNames:
        - extension-apiserver-authentication
        resources:
        - configmaps
        verbs:
        - list
        - watch
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate:api
        namespace: kube-system
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: Role
        name: hubgate:api
      subjects:
      - kind: ServiceAccount
        name: hubgate
        namespace: hubgate-system
  configurations:
    enforce:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=api
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=api
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    observe:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=api --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        annotations:
          hubgate.dev/flags: --enable=api --observe
        labels:
          app.kubernetes.io/name: hubgate
        name: hubgate
      webhooks: []
crds:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: joinpolicies.hubgate.dev
  spec:
    group: hubgate.dev
    names:
      kind: JoinPolicy
      listKind: JoinPolicyList
      plural: joinpolicies
      singular: joinpolicy
    scope: Cluster
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.priority
        name: Priority
        type: integer
      - jsonPath: .spec.action
        name: Action
        type: string
      - jsonPath: .spec.rejoin
        name: Rejoin
        type: string
      - jsonPath: .status.clusters
        name: Clusters
        type: integer
      - jsonPath: .spec.maxClusters
        name: Max
        type: integer
      - jsonPath: .status.conditions[?(@.type=="Ready")].reason
        name: Status
        type: string
      - jsonPath: .spec.expires
        name: Expires
        priority: 1
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: >-
            Decides which clusters may join. The matching policy of highest priority
            decides; on a tie, the strictest.
          properties:
            spec:
              description: Whom the policy is for, and what it does with them.
              properties:
                action:
                  description: >-
                    Grant lifts no Hold on a name that is taken, and no action overrides a built-in
                    refusal.
                  enum:
                  - Grant
                  - Hold
                  - Refuse
                  type: string
                expires:
                  anyOf:
                  - format: date-time
                  - format: date
                  description: From this time on, its Grant is a Hold. A date stands for its start in UTC.
                  type: string
                  x-kubernetes-validations:
                  - message: write it like 2027-03-01 or 2027-03-01T14:00:00Z
                    rule: size(self) == 10 || timestamp(self) > timestamp('0001-01-01T00:00:00Z')
                  - message: leave expires out for a policy that never expires
                    rule: "!self.startsWith('9999')"
                labels:
                  description: The labels of the clusters that join.
                  properties:
                    allow:
                      description: The keys that a cluster may give itself. Left out, all; empty, none.
                      items:
                        maxLength: 317
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    set:
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: Labels that every cluster gets, and cannot change.
                      maxProperties: 64
                      type: object
                      x-kubernetes-validations:
                      - message: keys under hubgate.dev/ are reserved
                        rule: self.all(key, !key.startsWith('hubgate.dev/'))
                      - message: each key must be a valid label key
                        rule: >-
                          self.all(key,
                          key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  type: object
                match:
                  description: >-
                    Every field that is given must match. In lists, * stands for any text. With an
                    empty list a Grant matches nobody; a Hold or Refuse ignores it.
                  properties:
                    clusters:
                      description: The OCM cluster name, or the Fleet clientID. An invitation's name matches too.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 1000
                      nullable: true
                      type: array
                    groups:
                      description: Groups. A caller matches by its name or by one of its groups.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 1000
                      nullable: true
                      type: array
                    invited:
                      description: >-
                        True matches only requests that come with a JoinInvitation; false only the
                        others.
                      type: boolean
                    preCreated:
                      description: >-
                        Fleet only. True matches only Clusters that an operator made beforehand; false
                        only the others.
                      type: boolean
                    protocols:
                      description: >-
                        Left out, it is both; or Fleet alone if workspaces, tokens or preCreated is
                        given.
                      items:
                        enum:
                        - fleet
                        - ocm
                        type: string
                      maxItems: 2
                      nullable: true
                      type: array
                    tokens:
                      description: Fleet only. The name of the registration token that calls.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 1000
                      nullable: true
                      type: array
                    users:
                      description: >-
                        Usernames. With neither users nor groups, an OCM Grant covers the standard
                        bootstrap identities only.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 1000
                      nullable: true
                      type: array
                    workspaces:
                      description: Fleet only. The namespace of the registration.
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 1000
                      nullable: true
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .protocols
                    message: workspaces, tokens and preCreated need the protocol fleet
                    rule: "!has(self.protocols) || size(self.protocols) == 0 || 'fleet' in self.protocols || !(has(self.preCreated) || (has(self.workspaces) && size(self.workspaces) > 0) || (has(self.tokens) && size(self.tokens) > 0))"
                maxClusters:
                  description: How many clusters may join under this policy. Beyond it, requests are held.
                  format: int32
                  maximum: 2147483647
                  minimum: 0
                  type: integer
                priority:
                  default: 0
                  description: Higher wins.
                  format: int32
                  maximum: 2147483647
                  minimum: -2147483648
                  type: integer
                rejoin:
                  description: >-
                    What happens when the cluster has joined before. WhenSilent lets any matched
                    caller replace a silent agent.
                  enum:
                  - WhenSilent
                  - Hold
                  - Refuse
                  type: string
              required:
              - action
              type: object
              x-kubernetes-validations:
              - fieldPath: .rejoin
                message: action Refuse refuses rejoins too
                rule: self.action != 'Refuse' || !has(self.rejoin) || self.rejoin == 'Refuse'
            status:
              description: What hubgate has made of the policy.
              properties:
                checkedAt:
                  description: >-
                    Set on one policy before each round of grants, to prove that hubgate has seen
                    every change to any.
                  format: date-time
                  type: string
                clusters:
                  description: How many existing clusters joined under it.
                  type: integer
                conditions:
                  description: Ready is False while the policy is faulty, expired or full, or matches nobody.
                  items:
                    properties:
                      lastTransitionTime:
                        format: date-time
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      reason:
                        type: string
                      status:
                        type: string
                      type:
                        type: string
                    required:
                    - type
                    - status
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
              type: object
          required:
          - spec
          type: object
      served: true
      storage: true
      subresources:
        status: {}
- apiVersion: apiextensions.k8s.io/v1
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
      shortNames:
      - invitation
      - invitations
      singular: joininvitation
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .spec.protocol
        name: Protocol
        type: string
      - jsonPath: .status.state
        name: State
        type: string
      - jsonPath: .status.invitedBy
        name: Invited By
        type: string
      - jsonPath: .status.expires
        name: Expires
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      - jsonPath: .status.clientID
        name: Client ID
        priority: 1
        type: string
      - jsonPath: .spec.replace
        name: Replace
        priority: 1
        type: boolean
      - jsonPath: .status.message
        name: Message
        priority: 1
        type: string
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: >-
            Lets one cluster join once, under this object's name. For Fleet, its namespace
            is the workspace.
          properties:
            spec:
              description: What the cluster is invited to. It cannot change, apart from a longer ttl.
              properties:
                clientID:
                  description: >-
                    Fleet only. Left out, it is that of the Cluster which has this name, or else
                    one is made up.
                  maxLength: 100
                  type: string
                labels:
                  additionalProperties:
                    maxLength: 63
                    type: string
                  description: >-
                    Labels that the cluster gets. Its agent's own are dropped, unless a policy
                    lists them in labels.allow.
                  maxProperties: 64
                  type: object
                protocol:
                  description: Whose agent will join.
                  enum:
                  - fleet
                  - ocm
                  type: string
                replace:
                  default: false
                  description: Whether the cluster may take the place of a joined one of this name.
                  type: boolean
                ttl:
                  default: 72h
                  description: How long after its creation it expires, such as 90m, 72h or 30d. At most 365d.
                  maxLength: 32
                  pattern: ^([0-9]{1,4}d|([0-9]{1,4}d)?([0-9]{1,8}([.][0-9]{1,3})?(ms|s|m|h))+)$
                  type: string
              required:
              - protocol
              type: object
            status:
              description: What has become of it.
              properties:
                clientID:
                  description: The clientID that its Fleet agent must send.
                  type: string
                expires:
                  description: When it ends unless it is spent.
                  format: date-time
                  type: string
                invitedBy:
                  description: Its author, as the API server authenticated them.
                  type: string
                message:
                  description: Why it has no Secret yet, or ended early.
                  type: string
                seal:
                  description: Shows that hubgate found it genuine.
                  type: string
                secretName:
                  description: >-
                    The Secret, which its author can read. It has key values for Fleet's agent
                    chart, or key token for OCM.
                  type: string
                state:
                  description: >-
                    Claimed once its agent has asked, and Spent once that agent has used its own
                    credential.
                  enum:
                  - Open
                  - Claimed
                  - Spent
                  - Expired
                  type: string
              type: object
          required:
          - spec
          type: object
      selectableFields:
      - jsonPath: .spec.protocol
      - jsonPath: .status.state
      served: true
      storage: true
      subresources:
        status: {}
operators:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate:viewer
  rules:
  - apiGroups:
    - hubgate.dev
    resources:
    - joinpolicies
    - joininvitations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resourceNames:
    - hubgate-refusals
    resources:
    - configmaps
    verbs:
    - get
  - apiGroups:
    - fleet.cattle.io
    resources:
    - clusterregistrations
    - clusters
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - certificates.k8s.io
    resources:
    - certificatesigningrequests
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cluster.open-cluster-management.io
    resources:
    - managedclusters
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - managed-cluster-lease
    resources:
    - leases
    verbs:
    - get
    - list
  - apiGroups:
    - hubgate.dev
    resources:
    - argocdexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - hubgate.dev
    resources:
    - credentialexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - hubgate.dev
    resources:
    - secretexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ops.hubgate.dev
    resources:
    - joinrequests
    - credentials
    verbs:
    - get
    - list
  - apiGroups:
    - ops.hubgate.dev
    resources:
    - joinreviews
    verbs:
    - create
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate:approver
  rules:
  - apiGroups:
    - hubgate.dev
    resources:
    - joinpolicies
    - joininvitations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resourceNames:
    - hubgate-refusals
    resources:
    - configmaps
    verbs:
    - get
  - apiGroups:
    - fleet.cattle.io
    resources:
    - clusterregistrations
    - clusters
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - certificates.k8s.io
    resources:
    - certificatesigningrequests
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cluster.open-cluster-management.io
    resources:
    - managedclusters
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - managed-cluster-lease
    resources:
    - leases
    verbs:
    - get
    - list
  - apiGroups:
    - hubgate.dev
    resources:
    - argocdexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - hubgate.dev
    resources:
    - credentialexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - hubgate.dev
    resources:
    - secretexports
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ops.hubgate.dev
    resources:
    - joinrequests
    - credentials
    verbs:
    - get
    - list
  - apiGroups:
    - ops.hubgate.dev
    resources:
    - joinreviews
    verbs:
    - create
  - apiGroups:
    - hubgate.dev
    resources:
    - joininvitations
    verbs:
    - create
    - patch
    - delete
  - apiGroups:
    - fleet.cattle.io
    resources:
    - clusterregistrations
    - clusters
    verbs:
    - patch
    - approve
  - apiGroups:
    - fleet.cattle.io
    resources:
    - clusterregistrationtokens
    verbs:
    - get
    - list
    - delete
  - apiGroups:
    - certificates.k8s.io
    resources:
    - certificatesigningrequests/approval
    verbs:
    - update
  - apiGroups:
    - certificates.k8s.io
    resourceNames:
    - kubernetes.io/kube-apiserver-client
    resources:
    - signers
    verbs:
    - approve
  - apiGroups:
    - cluster.open-cluster-management.io
    resources:
    - managedclusters
    verbs:
    - patch
    - approve
  - apiGroups:
    - register.open-cluster-management.io
    resources:
    - managedclusters/accept
    verbs:
    - update
deployment:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate
    namespace: hubgate-system
  spec:
    replicas: 2
    selector:
      matchLabels:
        app.kubernetes.io/name: hubgate
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          app.kubernetes.io/name: hubgate
      spec:
        containers:
        - args:
          - serve
          - --enable=api
          image: hubgate:0.1.0
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          name: hubgate
          ports:
          - containerPort: 10250
            name: https
          - containerPort: 8080
            name: metrics
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
        enableServiceLinks: false
        securityContext:
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        serviceAccountName: hubgate
        topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: hubgate
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: hubgate
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate
    namespace: hubgate-system
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: hubgate
    unhealthyPodEvictionPolicy: AlwaysAllow
apiService:
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata:
    labels:
      app.kubernetes.io/name: hubgate
    name: v1alpha1.ops.hubgate.dev
  spec:
    group: ops.hubgate.dev
    groupPriorityMinimum: 900
    service:
      name: hubgate
      namespace: hubgate-system
      port: 443
    version: v1alpha1
    versionPriority: 15
base:
  enforce:
  - apiVersion: v1
    kind: Namespace
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
        pod-security.kubernetes.io/enforce: restricted
      name: hubgate-system
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
  - apiVersion: v1
    kind: Service
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    spec:
      ports:
      - name: https
        port: 443
        targetPort: https
      - name: metrics
        port: 8080
        targetPort: metrics
      selector:
        app.kubernetes.io/name: hubgate
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    rules:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies
      - joininvitations
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - authorization.k8s.io
      resources:
      - subjectaccessreviews
      verbs:
      - create
    - apiGroups:
      - admissionregistration.k8s.io
      resourceNames:
      - hubgate
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies/status
      verbs:
      - patch
    - apiGroups:
      - events.k8s.io
      resources:
      - events
      verbs:
      - create
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    rules:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate-refusals
      resources:
      - configmaps
      verbs:
      - get
      - update
    - apiGroups:
      - coordination.k8s.io
      resources:
      - leases
      verbs:
      - create
    - apiGroups:
      - coordination.k8s.io
      resourceNames:
      - hubgate
      resources:
      - leases
      verbs:
      - get
      - update
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  observe:
  - apiVersion: v1
    kind: Namespace
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
        pod-security.kubernetes.io/enforce: restricted
      name: hubgate-system
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
  - apiVersion: v1
    kind: Service
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    spec:
      ports:
      - name: https
        port: 443
        targetPort: https
      - name: metrics
        port: 8080
        targetPort: metrics
      selector:
        app.kubernetes.io/name: hubgate
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    rules:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies
      - joininvitations
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - authorization.k8s.io
      resources:
      - subjectaccessreviews
      verbs:
      - create
    - apiGroups:
      - admissionregistration.k8s.io
      resourceNames:
      - hubgate
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      verbs:
      - list
      - watch
      - patch
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    rules:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - update
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
baseDelivering:
  enforce:
  - apiVersion: v1
    kind: Namespace
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
        pod-security.kubernetes.io/enforce: restricted
      name: hubgate-system
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
  - apiVersion: v1
    kind: Service
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    spec:
      ports:
      - name: https
        port: 443
        targetPort: https
      - name: metrics
        port: 8080
        targetPort: metrics
      selector:
        app.kubernetes.io/name: hubgate
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    rules:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies
      - joininvitations
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - authorization.k8s.io
      resources:
      - subjectaccessreviews
      verbs:
      - create
    - apiGroups:
      - admissionregistration.k8s.io
      resourceNames:
      - hubgate
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      verbs:
      - list
      - watch
      - patch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies/status
      verbs:
      - patch
    - apiGroups:
      - events.k8s.io
      resources:
      - events
      verbs:
      - create
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    rules:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate-problems
      resources:
      - configmaps
      verbs:
      - list
      - watch
      - update
    - apiGroups:
      - ""
      resourceNames:
      - hubgate-refusals
      resources:
      - configmaps
      verbs:
      - get
      - update
    - apiGroups:
      - coordination.k8s.io
      resources:
      - leases
      verbs:
      - create
    - apiGroups:
      - coordination.k8s.io
      resourceNames:
      - hubgate
      resources:
      - leases
      verbs:
      - get
      - update
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  observe:
  - apiVersion: v1
    kind: Namespace
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
        pod-security.kubernetes.io/enforce: restricted
      name: hubgate-system
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
  - apiVersion: v1
    kind: Service
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    spec:
      ports:
      - name: https
        port: 443
        targetPort: https
      - name: metrics
        port: 8080
        targetPort: metrics
      selector:
        app.kubernetes.io/name: hubgate
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    rules:
    - apiGroups:
      - ""
      resources:
      - namespaces
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - hubgate.dev
      resources:
      - joinpolicies
      - joininvitations
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - authorization.k8s.io
      resources:
      - subjectaccessreviews
      verbs:
      - create
    - apiGroups:
      - admissionregistration.k8s.io
      resourceNames:
      - hubgate
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      verbs:
      - list
      - watch
      - patch
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    rules:
    - apiGroups:
      - ""
      resources:
      - secrets
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
      - update
    - apiGroups:
      - ""
      resources:
      - configmaps
      verbs:
      - create
    - apiGroups:
      - ""
      resourceNames:
      - hubgate-problems
      resources:
      - configmaps
      verbs:
      - list
      - watch
      - update
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      labels:
        app.kubernetes.io/name: hubgate
      name: hubgate
      namespace: hubgate-system
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: hubgate
    subjects:
    - kind: ServiceAccount
      name: hubgate
      namespace: hubgate-system
configurations:
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    annotations:
      hubgate.dev/flags: --enable=api
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate
  webhooks: []
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    annotations:
      hubgate.dev/flags: --enable=api
    labels:
      app.kubernetes.io/name: hubgate
    name: hubgate
  webhooks: []
