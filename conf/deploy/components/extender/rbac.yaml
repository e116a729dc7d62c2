apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-extender
rules:
  # kube-scheduler leaves binding to the extender, which first notes its claim on the pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: provreq-extender
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provreq-extender}
subjects:
  - {kind: ServiceAccount, name: provreq, namespace: provreq-system}
