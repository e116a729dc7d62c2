apiVersion: v1
kind: ServiceAccount
metadata:
  name: held-scheduler
  namespace: provreq-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: held-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
  - {kind: ServiceAccount, name: held-scheduler, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: held-scheduler-volumes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
  - {kind: ServiceAccount, name: held-scheduler, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: held-scheduler-authentication
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - {kind: ServiceAccount, name: held-scheduler, namespace: provreq-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: held-scheduler
  namespace: provreq-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [held-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: held-scheduler
  namespace: provreq-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: held-scheduler
subjects:
  - {kind: ServiceAccount, name: held-scheduler, namespace: provreq-system}
