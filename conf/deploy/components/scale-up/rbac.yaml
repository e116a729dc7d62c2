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
