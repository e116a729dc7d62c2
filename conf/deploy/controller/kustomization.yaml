# One shard: a leader and a standby.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: provreq-system
# The image of every overlay.
images:
  - name: provreq
    newName: provreq
    newTag: 1.1.0
resources:
  - deployment.yaml
configMapGenerator:
  - name: provreq
    files: [provreq.conf]
    # The name stays, so that a change is reloaded and no pod is replaced.
    options:
      disableNameSuffixHash: true
      labels: {app.kubernetes.io/name: provreq}
