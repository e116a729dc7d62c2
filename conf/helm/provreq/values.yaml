image:
  # Where you pushed the result of `./bootstrap image`.
  repository: provreq
  # The chart's appVersion, if empty. A digest is used in place of the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: my-registry}].
imagePullSecrets: []

# The whole of provreq.conf: `--set-file config=provreq.conf`. Running pods reload it, and are
# replaced if a key has changed that needs a restart.
# If it is empty, the chart writes one for the features below. If not, it must keep
# `listen = ":8085";`, and those features give only their rights, CRDs, ports and mounts.
config: ""

# One Deployment for each, in place of the single one. `config` is optional.
#   - {name: a, classPrefix: a-}
#   - {name: b, classPrefix: b-, config: "..."}
shards: []

# The classes that buy nodes, and the rights of `node_groups` and `keep_nodes`.
scaleUp:
  enabled: false
  # `pods` buys through the cluster's own autoscaler; `cluster-api` resizes its groups.
  provider: pods
# Koordinator Reservations.
reservations:
  enabled: false
# The scheduler extender. Make its Secret first: see docs/deploy.md.
extender:
  enabled: false
  secretName: provreq-extender-tls

# An AdmissionCheck named provreq, and its ProvisioningRequestConfig. Kueue must be installed.
kueue:
  enabled: false
  # Fields of that config's spec, such as provisioningClassName, parameters and managedResources.
  provisioningRequestConfig: {}

crds:
  # One that somebody else has installed is left alone. Uninstalling keeps them, and the requests.
  install: true

# Runs `provreq cleanup` after uninstalling.
cleanup:
  enabled: true

# For each shard: a leader, and standbys.
replicas: 2
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
affinity: {}
# One that has no labelSelector gets that of the shard's pods.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
env: []
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # Such as the cloud role of an `exec` provider.
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Lets in only calls to the ports for metrics and the extender. Each list holds a NetworkPolicy's
# peers, and an empty one means everybody. Outgoing calls are not limited.
networkPolicy:
  enabled: false
  metricsFrom: []
  extenderFrom: []

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap, for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
