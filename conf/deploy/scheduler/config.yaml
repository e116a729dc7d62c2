# For the cluster's own kube-scheduler: pass it as --config. See docs/extender.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
# Otherwise a pod's booked nodes may not be among those that provreq is offered.
percentageOfNodesToScore: 100
extenders:
  # A scheduler on the host's network has no cluster DNS: put the Service's cluster IP here.
  - urlPrefix: https://provreq.provreq-system.svc:8086/scheduler
    filterVerb: filter
    preemptVerb: preempt
    bindVerb: bind
    nodeCacheCapable: true
    # This scheduler also places provreq's pods, so it must be able to do without them.
    ignorable: true
    enableHTTPS: true
    tlsConfig:
      serverName: provreq.provreq-system.svc
      caFile: /etc/provreq-tls/ca.crt
      certFile: /etc/provreq-tls/tls.crt
      keyFile: /etc/provreq-tls/tls.key
