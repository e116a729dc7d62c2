{{- if .Values.kueue.enabled }}
{{- range include "provreq.objects" (list . "kueue") | fromJsonArray }}
  {{- if eq .kind "ProvisioningRequestConfig" }}
    {{- $_ := mergeOverwrite .spec $.Values.kueue.provisioningRequestConfig }}
  {{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
