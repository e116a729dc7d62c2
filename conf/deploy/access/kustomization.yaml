apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - placeholders.yaml
  - policy.yaml
  - quota.yaml
  - rbac.yaml
  - user-roles.yaml
