apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-reservations
rules:
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations/status]
    verbs: [update]
  # To record use on an owner that was bound without the extender.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: provreq-reservations
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provreq-reservations}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
