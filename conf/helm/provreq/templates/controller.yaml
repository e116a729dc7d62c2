{{- /* tests/install/test_chart.py holds this to conf/deploy/controller. */ -}}
{{- $values := .Values }}
{{- range $shard := include "provreq.shards" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: provreq{{ .suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
data:
  provreq.conf: {{ toJson .config }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: provreq{{ .suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{ toJson .labels }}
  template:
    metadata:
      labels: {{ merge dict .labels $values.podLabels | toJson }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8085" }}
      {{- $checksum := dict "checksum/config" (include "provreq.checksum" .config) }}
      annotations: {{ merge $checksum $values.podAnnotations (ternary dict $scrape $values.serviceMonitor.enabled) | toJson }}
    spec:
      serviceAccountName: provreq
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "provreq.pod" $ | trim | nindent 6 }}
      {{- with $values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ mergeOverwrite (dict "labelSelector" (.labelSelector | default (dict "matchLabels" $shard.labels))) . | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: provreq
          {{- include "provreq.container" $ | trim | nindent 10 }}
          args: {{ list "serve" "--config=/etc/provreq/provreq.conf" .option | compact | toJson }}
          ports:
            {{- if $values.extender.enabled }}
            - {name: extender, containerPort: 8086}
            {{- end }}
            - {name: metrics, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{ toJson $values.resources }}
          volumeMounts:
            {{- if $values.extender.enabled }}
            - {name: extender-tls, mountPath: /etc/provreq-tls, readOnly: true}
            {{- end }}
            - {name: config, mountPath: /etc/provreq, readOnly: true}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if $values.extender.enabled }}
        - name: extender-tls
          secret: {secretName: {{ quote $values.extender.secretName }}, defaultMode: 288} # 0440
        {{- end }}
        - name: config
          configMap: {name: provreq{{ .suffix }}}
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: provreq{{ .suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  selector: {{ toJson .labels }}
  {{- if $values.extender.enabled }}
  sessionAffinity: ClientIP
  {{- end }}
  ports:
    {{- if $values.extender.enabled }}
    - {name: extender, port: 8086, targetPort: extender}
    {{- end }}
    - {name: metrics, port: 8085, targetPort: metrics}
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: provreq{{ .suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  maxUnavailable: {{ toJson $values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson .labels }}
{{- end }}
{{- end }}
