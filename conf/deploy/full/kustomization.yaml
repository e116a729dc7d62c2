# Every feature. Copy it, and take out the components and settings that you do not need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - ../access
  - ../controller
components:
  - ../components/scale-up
  - ../components/reservations
  - ../components/extender
configMapGenerator:
  - name: provreq
    namespace: provreq-system
    behavior: replace
    files: [provreq.conf]
    options: {disableNameSuffixHash: true}
