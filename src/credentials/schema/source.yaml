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
