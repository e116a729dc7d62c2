{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: provreq
  namespace: {{ .Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: provreq}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if .Values.extender.enabled }}
    - ports: [{port: extender, protocol: TCP}]
      {{- with .Values.networkPolicy.extenderFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
