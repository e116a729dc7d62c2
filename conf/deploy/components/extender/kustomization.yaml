# What the extender needs. Make the Secret provreq-extender-tls yourself: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: provreq, namespace: provreq-system}
      spec:
        template:
          spec:
            containers:
              - name: provreq
                ports:
                  - {name: extender, containerPort: 8086}
                volumeMounts:
                  - {name: extender-tls, mountPath: /etc/provreq-tls, readOnly: true}
            volumes:
              - name: extender-tls
                secret: {secretName: provreq-extender-tls, defaultMode: 288} # 0440
  - patch: |-
      apiVersion: v1
      kind: Service
      metadata: {name: provreq, namespace: provreq-system}
      spec:
        # Any replica can answer, but the one that filtered a pod binds it soonest.
        sessionAffinity: ClientIP
        ports:
          - {name: extender, port: 8086, targetPort: extender}
