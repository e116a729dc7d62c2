# Accepts the same objects as Koordinator's definition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: Reservation
    listKind: ReservationList
    singular: reservation
    plural: reservations
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Node, type: string, jsonPath: .status.nodeName}
        - {name: TTL, type: string, jsonPath: .spec.ttl}
        - {name: Expires, type: string, jsonPath: .spec.expires}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Keeps one pod's worth of room on a node for the pods that own it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [owners, template]
              properties:
                template:
                  description: The pod whose room is kept. No pod is made from it.
                  x-kubernetes-preserve-unknown-fields: true
                owners:
                  description: Who may use the room. A pod must match every part of one entry.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    minProperties: 1
                    properties:
                      object: &reference
                        description: One pod.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                          uid: {type: string}
                          resourceVersion: {type: string}
                          fieldPath: {type: string}
                      controller:
                        description: Pods that have this owner reference.
                        type: object
                        x-kubernetes-map-type: atomic
                        required: [apiVersion, kind, name, uid]
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                          uid: {type: string}
                          controller: {type: boolean}
                          blockOwnerDeletion: {type: boolean}
                      labelSelector:
                        description: Pods with these labels, in any namespace.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchLabels: {type: object, additionalProperties: {type: string}}
                          matchExpressions:
                            type: array
                            x-kubernetes-list-type: atomic
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                values:
                                  type: array
                                  x-kubernetes-list-type: atomic
                                  items: {type: string}
                ttl:
                  description: How long it lasts from its creation. Zero is for ever.
                  type: string
                  default: 24h
                expires:
                  description: When it ends, if that is sooner than ttl says.
                  type: string
                  format: date-time
                allocateOnce:
                  description: Whether the first owner uses it up.
                  type: boolean
                  default: true
                allocatePolicy:
                  description: With Restricted, an owner cannot take the rest from the node.
                  type: string
                  enum: [Aligned, Restricted]
                unschedulable:
                  description: Keeps the room, but lets no new owner in.
                  type: boolean
                taints:
                  description: Bar owners that ask for a reservation and do not tolerate them.
                  type: array
                  items:
                    type: object
                    required: [effect, key]
                    properties:
                      key: {type: string}
                      value: {type: string}
                      effect: {type: string}
                      timeAdded: {type: string, format: date-time}
                preAllocation:
                  description: Lets it be placed over owners that are bound already.
                  type: boolean
                preAllocationPolicy:
                  type: object
                  properties:
                    mode: {type: string, enum: [Default, Cluster], default: Default}
                    enableMultiple: {type: boolean, default: false}
            status:
              type: object
              properties:
                phase:
                  description: Pending, Available, Succeeded or Failed.
                  type: string
                  default: Pending
                nodeName: {type: string}
                allocatable:
                  description: The room that is kept.
                  type: object
                  additionalProperties: &quantity
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$'
                allocated:
                  description: What the owners ask for, in sum.
                  type: object
                  additionalProperties: *quantity
                currentOwners: {type: array, items: *reference}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastProbeTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
