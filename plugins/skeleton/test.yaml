# A cluster of one node, and a request that it has room for.
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: worker, namespace: default}
template:
  spec:
    containers:
      - name: main
        image: worker
        resources: {requests: {cpu: "2"}}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: job, namespace: default}
spec:
  provisioningClassName: "@CLASS@.example.com"
  parameters: {zone: a}
  podSets: [{podTemplateRef: {name: worker}, count: 3}]
