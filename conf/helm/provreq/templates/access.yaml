{{- /* CRDs, rights and policies are written once, in conf/deploy. */ -}}
{{- $folders := list "crds" "access" }}
{{- range $value, $component := dict "scaleUp" "scale-up" "reservations" "reservations" "extender" "extender" }}
  {{- if (get $.Values $value).enabled }}
    {{- $folders = append $folders (print "components/" $component) }}
  {{- end }}
{{- end }}

{{- range $folders }}
{{- range include "provreq.objects" (list $ .) | fromJsonArray }}
  {{- $wanted := true }}
  {{- if eq .kind "CustomResourceDefinition" }}
    {{- /* Deleting a CRD would delete users' requests. */}}
    {{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
    {{- $wanted = $.Values.crds.install }}
    {{- if $wanted }}
      {{- with lookup .apiVersion .kind "" .metadata.name }}
        {{- $owner := .metadata.annotations | default dict }}
        {{- $wanted = and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name)
                          (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
      {{- end }}
    {{- end }}
  {{- else if and (eq .kind "ServiceAccount") $.Values.serviceAccount.annotations }}
    {{- $_ := set .metadata "annotations" $.Values.serviceAccount.annotations }}
  {{- end }}
  {{- if $wanted }}
---
{{ toYaml . }}
  {{- end }}
{{- end }}
{{- end }}
