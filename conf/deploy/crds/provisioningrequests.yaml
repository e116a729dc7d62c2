# Accepts the same objects as Cluster Autoscaler's definition, so either one may be installed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: ProvisioningRequest
    listKind: ProvisioningRequestList
    singular: provisioningrequest
    plural: provisioningrequests
    shortNames: [provreq, provreqs]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Class, type: string, jsonPath: .spec.provisioningClassName, priority: 1}
        - name: Provisioned
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioned")].status
        - name: Ended
          type: string
          jsonPath: .status.conditions[?(@.type=="BookingExpired")].reason
        - name: Failed
          type: string
          jsonPath: .status.conditions[?(@.type=="Failed")].reason
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioned")].message
          priority: 1
      schema: &schema
        openAPIV3Schema:
          description: Asks for room for a whole set of pods at once.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What is asked for. To change it, make a new request.
              type: object
              required: [podSets, provisioningClassName]
              properties:
                provisioningClassName:
                  description: Chooses the controller that answers, and what a yes means.
                  type: string
                  maxLength: 253
                  pattern: &subdomain '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                  x-kubernetes-validations: &fixed
                    - {rule: self == oldSelf, message: cannot be changed once the request exists}
                podSets:
                  description: The pods, as templates with a count for each.
                  type: array
                  minItems: 1
                  maxItems: 32
                  x-kubernetes-validations: *fixed
                  items:
                    type: object
                    required: [count, podTemplateRef]
                    properties:
                      count: {type: integer, format: int32, minimum: 1}
                      podTemplateRef:
                        description: A PodTemplate in the request's namespace.
                        type: object
                        required: [name]
                        properties:
                          name: {type: string, maxLength: 253, pattern: *subdomain}
                parameters:
                  description: Settings that the class reads, such as noRetry or bookingTime.
                  type: object
                  maxProperties: 100
                  additionalProperties: {type: string, maxLength: 255}
                  x-kubernetes-validations: *fixed
            status:
              description: The controller's answer.
              type: object
              properties:
                conditions:
                  description: Accepted, Provisioned, BookingExpired and Failed.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [lastTransitionTime, message, reason, status, type]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                provisioningClassDetails:
                  description: What the class has to tell, and the record of the booking.
                  type: object
                  maxProperties: 64
                  additionalProperties: {type: string, maxLength: 32768}
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: use autoscaling.x-k8s.io/v1, which has the same fields
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema: *schema
