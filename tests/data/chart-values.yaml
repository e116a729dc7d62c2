# The chart's values, away from their defaults.
image: {repository: registry.example/provreq, tag: "7"}
imagePullSecrets: [{name: pull-secret}]
config: |
  class_prefix = "{{ not a template }}";
shards:
  - {name: a, classPrefix: a-}
  - {name: b, classPrefix: b-, config: "keep_nodes = true;"}
scaleUp: {enabled: true}
reservations: {enabled: true}
extender: {enabled: true, secretName: my-tls}
kueue:
  enabled: true
  provisioningRequestConfig: {provisioningClassName: best-effort.example}
replicas: 3
resources:
  limits: {memory: 1Gi}
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
podLabels: {team: batch}
podAnnotations: {note: hello}
env: [{name: HTTPS_PROXY, value: "http://proxy.example:3128"}]
extraVolumes: [{name: plugins, configMap: {name: plugins}}]
extraVolumeMounts: [{name: plugins, mountPath: /plugins}]
serviceAccount:
  annotations: {role: scaler}
podDisruptionBudget: {maxUnavailable: 50%}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  extenderFrom: [{podSelector: {matchLabels: {team: scheduler}}}]
serviceMonitor:
  enabled: true
  interval: 10s
  labels: {release: prometheus}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
