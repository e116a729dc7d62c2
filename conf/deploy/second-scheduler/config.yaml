apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceNamespace: provreq-system
  resourceName: held-scheduler
profiles:
  - schedulerName: held-scheduler
# Otherwise a pod's booked nodes may not be among those that provreq is offered.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: https://provreq.provreq-system.svc:8086/scheduler
    filterVerb: filter
    preemptVerb: preempt
    bindVerb: bind
    nodeCacheCapable: true
    # The cluster's own scheduler places provreq's pods, so this one can wait for them.
    ignorable: false
    enableHTTPS: true
    tlsConfig:
      serverName: provreq.provreq-system.svc
      caFile: /etc/provreq-tls/ca.crt
      certFile: /etc/provreq-tls/tls.crt
      keyFile: /etc/provreq-tls/tls.key
