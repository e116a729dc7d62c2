{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: provreq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  # The job is named as the Service, so each shard has its own, as the alerts expect.
  selector:
    matchLabels: {app.kubernetes.io/name: provreq}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: provreq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.prometheusRule.labels }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: provreq.dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.dashboard.labels }}
data:
  provreq.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
