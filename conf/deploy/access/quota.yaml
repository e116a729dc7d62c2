# GKE admits a pod of a system priority class only in a namespace whose quota names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: provreq-critical-pods
  namespace: provreq-system
spec:
  hard: {pods: "1000"}
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [system-cluster-critical, system-node-critical]
