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
    - {name: Latest Agent, type: string, jsonPath: ".spec.agents[-1:].commonName"}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: What hubgate remembers of a cluster's name, even after the cluster is deleted. hubgate writes it.
        type: object
        required: [spec]
        properties:
          spec:
            description: Who has had the name.
            type: object
            required: [protocol]
            properties:
              protocol:
                description: The protocol that the name is of.
                type: string
                enum: [fleet, ocm]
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
