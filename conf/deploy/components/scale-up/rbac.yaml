apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-scale-up
rules:
  # keep_nodes: the annotations that keep booked nodes from being scaled down.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # Resizing groups, and marking the machines that are to go.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets, machines]
    verbs: [get, list, watch, patch]
  # Which workload clusters there are, and whether this one is paused.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [list, watch]
  # The size of a group's nodes. Each infrastructure provider has kinds of its own.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: provreq-scale-up
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provreq-scale-up}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provreq-scale-up
  namespace: provreq-system
rules:
  # The pods provider: its back-offs, and the autoscaler's reason for buying nothing.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [provreq-back-off]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # The exec provider's notes, for a program that stores none. `create` cannot be limited by name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [provreq-node-groups]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: provreq-scale-up
  namespace: provreq-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: provreq-scale-up}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
