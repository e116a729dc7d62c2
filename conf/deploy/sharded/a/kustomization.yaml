apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../controller
nameSuffix: -a
labels:
  - pairs: {provreq.x-k8s.io/shard: a}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --class-prefix=a-
