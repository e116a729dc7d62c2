# Apply it once Kueue is installed, then name the check in a ClusterQueue: see docs/kueue.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admission-check.yaml
