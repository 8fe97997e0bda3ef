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
