# Two jobs, and GPUs for one of them at a time:
#
#   provreq plan --for 15m conf/examples/demo.yaml
#   provreq explain fine-tune conf/examples/demo.yaml
#
# "pretrain" is booked at once. "fine-tune" waits, and gets the room when that booking ends.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
    status: &eight-gpus
      allocatable: {cpu: 96, memory: 768Gi, nvidia.com/gpu: 8, pods: 110}
      conditions:
        - {type: Ready, status: "True"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-2
    status: *eight-gpus
---
# Already running.
apiVersion: v1
kind: Pod
metadata:
  name: inference
spec:
  nodeName: gpu-2
  containers:
    - name: server
      image: example.com/server
      resources:
        requests: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 4}
        limits: {nvidia.com/gpu: 4}
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: worker
template:
  spec:
    containers:
      - name: trainer
        image: example.com/trainer
        resources:
          requests: {cpu: 32, memory: 256Gi}
          limits: {nvidia.com/gpu: 4}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: pretrain
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  podSets:
    - podTemplateRef: {name: worker}
      count: 2
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: fine-tune
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  podSets:
    - podTemplateRef: {name: worker}
      count: 3
