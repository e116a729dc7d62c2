apiVersion: apps/v1
kind: Deployment
metadata:
  name: held-scheduler
  namespace: provreq-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: held-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: held-scheduler}
    spec:
      serviceAccountName: held-scheduler
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kube-scheduler
          image: kube-scheduler:v1.34.3
          command: [kube-scheduler, --config=/etc/held-scheduler/config.yaml]
          livenessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            initialDelaySeconds: 15
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/held-scheduler, readOnly: true}
            - {name: tls, mountPath: /etc/provreq-tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: held-scheduler}
        - name: tls
          secret: {secretName: held-scheduler-tls, defaultMode: 288} # 0440
