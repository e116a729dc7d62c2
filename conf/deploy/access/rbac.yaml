apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq
rules:
  # Everything that a verdict depends on.
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources:
      [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # Which pods admission may change or reject, and dry runs of those. policy.yaml limits `create`.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingwebhookconfigurations
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [topologies, workloads]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Reservations take up room even when somebody else serves them.
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [list, watch]
  # Verdicts, and clearing away its own old requests.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, delete]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/status]
    verbs: [update]
  # To know whether other instances are deciding, in whichever namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: provreq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provreq}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provreq-election
  namespace: provreq-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: provreq-election
  namespace: provreq-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: provreq-election}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
