# Two shards, for the classes that begin with a- and with b-. For another, copy a folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - ../access
  - a
  - b
