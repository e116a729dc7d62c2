# Two nodes whose GPUs a driver publishes, and two requests that claim them:
#
#   provreq status conf/examples/devices.yaml
#   provreq explain fine-tune conf/examples/devices.yaml
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  allocatable: {cpu: 32, memory: 256Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status:
  allocatable: {cpu: 32, memory: 256Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu-1}
spec:
  driver: gpu.nvidia.com
  nodeName: gpu-1
  pool: {name: gpu-1, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-2, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-3, capacity: {memory: {value: 80Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu-2}
spec:
  driver: gpu.nvidia.com
  nodeName: gpu-2
  pool: {name: gpu-2, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, capacity: {memory: {value: 24Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 24Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  selectors:
    - cel: {expression: device.driver == 'gpu.nvidia.com'}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-gpu}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel:
                  expression: >-
                    device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0
---
apiVersion: v1
kind: PodTemplate
metadata: {name: worker}
template:
  spec:
    resourceClaims:
      - {name: gpu, resourceClaimTemplateName: large-gpu}
    containers:
      - name: main
        image: trainer
        resources:
          requests: {cpu: 4, memory: 32Gi}
          claims: [{name: gpu}]
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: pretrain}
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  podSets:
    - {podTemplateRef: {name: worker}, count: 2}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: fine-tune}
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  podSets:
    - {podTemplateRef: {name: worker}, count: 3}
