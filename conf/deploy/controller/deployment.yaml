apiVersion: apps/v1
kind: Deployment
metadata:
  name: provreq
  labels: {app.kubernetes.io/name: provreq}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: provreq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: provreq}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8085"
    spec:
      serviceAccountName: provreq
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: provreq}
      containers:
        - name: provreq
          image: provreq
          imagePullPolicy: IfNotPresent
          args: [serve, --config=/etc/provreq/provreq.conf]
          ports:
            - {name: metrics, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/provreq, readOnly: true}
      volumes:
        - name: config
          configMap: {name: provreq}
---
apiVersion: v1
kind: Service
metadata:
  name: provreq
  labels: {app.kubernetes.io/name: provreq}
spec:
  selector: {app.kubernetes.io/name: provreq}
  ports:
    - {name: metrics, port: 8085, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: provreq
  labels: {app.kubernetes.io/name: provreq}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: provreq}
