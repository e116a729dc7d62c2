# A CPU head and four GPU workers, for an empty cluster with the groups of scale-up.conf:
#
#   provreq plan -c conf/examples/scale-up.conf --for 5m conf/examples/scale-up.yaml
#
# The cheap group delivers two nodes of four. The others are taken back and bought from the next.
apiVersion: v1
kind: PodTemplate
metadata:
  name: head
template:
  spec:
    nodeSelector: {pool: cpu}
    containers:
      - name: main
        image: trainer
        resources:
          requests: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: worker
template:
  spec:
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists}
    containers:
      - name: main
        image: trainer
        resources:
          requests: {cpu: 64, memory: 512Gi}
          limits: {nvidia.com/gpu: 8}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: train
spec:
  provisioningClassName: atomic-scale-up.autoscaling.x-k8s.io
  podSets:
    - {podTemplateRef: {name: head}, count: 1}
    - {podTemplateRef: {name: worker}, count: 4}
