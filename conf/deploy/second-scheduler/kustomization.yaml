# A stock kube-scheduler that asks provreq, for pods with `schedulerName: held-scheduler`.
# Set its image, and make the Secret held-scheduler-tls yourself: see docs/extender.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
configMapGenerator:
  - name: held-scheduler
    namespace: provreq-system
    files: [config.yaml]
