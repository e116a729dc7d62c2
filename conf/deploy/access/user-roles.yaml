# These add to Kubernetes' own roles: `view` is part of `edit`, and `edit` of `admin`.
# No user may write a request's status, since that would be a grant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [create, update, patch, delete, deletecollection]
  # A request names its pods by PodTemplates, which the built-in roles leave out.
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, update, patch, delete, deletecollection]
