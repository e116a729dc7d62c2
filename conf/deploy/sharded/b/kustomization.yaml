apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../controller
nameSuffix: -b
labels:
  - pairs: {provreq.x-k8s.io/shard: b}
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --class-prefix=b-
